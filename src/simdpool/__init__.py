"""Fast, exact pooling on the CPU."""

from ._base import Operator
from ._explain import Explanation
from ._functions import (
    adaptive_avg_pool,
    adaptive_max_pool,
    avg_pool,
    max_pool,
    max_unpool,
    min_pool,
    pool,
    sum_pool,
)
from ._isa import Microkernel, available_isas, microkernels, use_isa
from ._operators import AdaptiveAvgPool, AdaptiveMaxPool, AvgPool, MaxPool, MinPool, SumPool
from ._threads import get_num_threads, set_num_threads, use_threads

__version__ = "0.1.0"

__all__ = [
    "AdaptiveAvgPool",
    "AdaptiveMaxPool",
    "AvgPool",
    "Explanation",
    "MaxPool",
    "Microkernel",
    "MinPool",
    "Operator",
    "SumPool",
    "adaptive_avg_pool",
    "adaptive_max_pool",
    "available_isas",
    "avg_pool",
    "get_num_threads",
    "max_pool",
    "max_unpool",
    "microkernels",
    "min_pool",
    "pool",
    "set_num_threads",
    "sum_pool",
    "use_isa",
    "use_threads",
]
