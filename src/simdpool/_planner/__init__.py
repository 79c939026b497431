"""Turns a problem and the strides of its arrays into a plan: the kernel calls that csrc/plan.c walks.

`tiles` cuts the output into pieces that fit a cache. `strategies` (or `indices`) chooses kernels for one
tile, `arithmetic` says in which types they compute, and `program` checks and stores the calls.
"""
