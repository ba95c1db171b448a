"""Computations in `ms` that the bodies of both `onnx` and `aten` are made of."""
