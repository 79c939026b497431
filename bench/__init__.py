"""Benchmarks of simdpool. Start with `python -m bench --help`."""
