"""Runs shape regions: compiled to Python for known shapes, interpreted for unknown ones."""
