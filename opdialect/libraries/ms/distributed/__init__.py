"""Operators for training on several devices."""
