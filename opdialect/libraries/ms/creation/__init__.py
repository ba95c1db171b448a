"""Operators that make tensors: filled, counted or drawn at random."""
