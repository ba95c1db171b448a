"""Inlining: a copy of a function that has the operations of its callees in place of calls."""
