"""Halve a photograph again and again, and save the levels side by side.

python examples/image_pyramid.py [--output pyramid.png]

Needs scikit-image, which bundles the photograph: Chelsea the cat, by Stefan van der Walt (CC0).
"""

import argparse

import numpy as np
import skimage.data
import skimage.io

import simdpool as sp

# With ceil_mode an odd last row or column is kept, and averaged over the pixels that it has.
HALVE = sp.AvgPool(2, axes=(0, 1), ceil_mode=True)
SHORTEST_SIDE = 8


def pyramid(image: np.ndarray) -> list[np.ndarray]:
    """Every level is uint8 like the photograph: each mean is exact, then rounded half to even."""
    levels = [image]
    while min(levels[-1].shape[:2]) >= 2 * SHORTEST_SIDE:
        levels.append(HALVE(levels[-1]))
    return levels


def side_by_side(levels: list[np.ndarray]) -> np.ndarray:
    height = len(levels[0])
    return np.hstack([np.pad(level, ((0, height - len(level)), (0, 0), (0, 0))) for level in levels])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--output", default="pyramid.png", help="the picture to write")
    options = parser.parse_args()

    levels = pyramid(skimage.data.chelsea())
    for level in levels:
        height, width, _ = level.shape
        print(f"{height:3} x {width:3}, mean RGB {level.mean(axis=(0, 1)).round(1)}")
    skimage.io.imsave(options.output, side_by_side(levels))
    print(f"wrote {options.output}")


if __name__ == "__main__":
    main()
