"""Compiles Python functions to shape regions, gradient regions and functors."""
