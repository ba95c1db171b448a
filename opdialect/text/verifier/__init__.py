"""Checks a whole module in linear time, and reports every mistake at its operation."""
