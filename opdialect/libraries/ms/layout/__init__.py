"""Operators that rearrange, cut, join or pad tensors."""
