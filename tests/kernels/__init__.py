"""Calls every microkernel directly, against NumPy. Only the test files and conftest.py need pytest."""
