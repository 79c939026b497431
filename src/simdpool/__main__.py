"""Prints this CPU's features, and the kernels that a ResNet's first max pool would get."""

import numpy as np

import simdpool

from ._dtypes import KINDS
from ._isa import FEATURES, current


def main() -> None:
    print(f"simdpool {simdpool.__version__}")
    print("CPU has:  ", " ".join(name for name, present in FEATURES.items() if present) or "-")
    print("CPU lacks:", " ".join(name for name, present in FEATURES.items() if not present) or "-")
    print("ISAs:     ", " ".join(simdpool.available_isas()), f"(using {current().isa})")
    print("threads:  ", simdpool.get_num_threads())
    print("\nmax_pool, 3x3 at stride 2, on 112 x 112 pixels of 64 channels:")
    op = simdpool.MaxPool(3, stride=2, padding=1, axes=(0, 1))
    for dtype in KINDS:
        print(f"  {dtype!s:9}", *op.explain(np.empty((112, 112, 64), dtype)).kernels)


if __name__ == "__main__":
    main()
