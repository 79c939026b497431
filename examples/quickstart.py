"""Max-pools a ResNet-sized tensor and an RGB image, and shows the kernels that did it."""

import numpy as np

import simdpool as sp

rng = np.random.default_rng(0)

activations = rng.standard_normal((1, 112, 112, 64), np.float32)  # NHWC
stem = sp.MaxPool(3, stride=2, padding=1, axes=(1, 2), clamp=(0, 6))
print(f"tensor {activations.shape} -> {stem(activations).shape}")
print(stem.explain(activations), end="\n\n")

image = rng.integers(0, 256, (1080, 1920, 3), np.uint8)  # or np.asarray(PIL.Image.open(path))
halve = sp.MaxPool(2, axes=(0, 1))
print(f"image {image.shape} -> {halve(image).shape}")
print(halve.explain(image))
