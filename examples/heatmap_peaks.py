"""Find the peaks of a detector's heat maps: non-maximum suppression is a max pool at stride 1.

python examples/heatmap_peaks.py
"""

import numpy as np

import simdpool as sp

SHAPE = (96, 128)
# For each class, the row, column and score of its objects.
OBJECTS = {
    "person": [(20, 30, 0.9), (24, 41, 0.7), (70, 100, 0.6)],
    "bicycle": [(0, 127, 0.8), (55, 12, 0.5)],
}
THRESHOLD = 0.3


def synthetic_heat_maps() -> np.ndarray:
    """Classes x rows x columns: a Gaussian bump on each object, over noise."""
    rows, columns = np.indices(SHAPE)
    maps = np.random.default_rng(0).uniform(0, 0.01, (len(OBJECTS), *SHAPE))
    for heat, objects in zip(maps, OBJECTS.values()):
        for row, column, score in objects:
            heat += score * np.exp(-((rows - row) ** 2 + (columns - column) ** 2) / 12)
    return maps.astype(np.float32)


def main() -> None:
    maps, classes = synthetic_heat_maps(), list(OBJECTS)

    # A peak is the greatest value of the window around it. Padding never wins, so borders need no care.
    nearby = sp.max_pool(maps, (7, 7), stride=1, padding="same")
    for number, row, column in np.argwhere((maps == nearby) & (maps > THRESHOLD)):
        print(f"peak: {classes[number]} at ({row}, {column}), score {maps[number, row, column]:.1f}")

    # One keypoint a map, as in pose estimation: a global max pool with its index.
    scores, indices = sp.adaptive_max_pool(maps, (1, 1), return_indices=True)
    for name, score, index in zip(classes, scores.flat, indices.flat):
        row, column = np.unravel_index(index, SHAPE)
        print(f"best: {name} at ({row}, {column}), score {score:.1f}")


if __name__ == "__main__":
    main()
