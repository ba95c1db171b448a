"""Operators that read or write the elements which indices name."""
