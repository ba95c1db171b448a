"""Passes. Every decision is made here and shows in the IR."""
