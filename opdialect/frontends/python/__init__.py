"""Operators and rules written in Python."""
