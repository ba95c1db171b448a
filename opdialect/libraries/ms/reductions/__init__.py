"""Operators that work along an axis: sums, statistics, sorting and softmax."""
