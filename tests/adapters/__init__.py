"""The PyTorch, ONNX and Dask adapters. Each module is skipped when its extra is not installed."""
