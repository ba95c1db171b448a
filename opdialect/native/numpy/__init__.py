"""The host for NumPy."""
