"""Expands templates/ into csrc/generated/. Run it as `python -m gen`."""
