"""The host for PyTorch."""
