"""Definitions as live xDSL operation classes, with their verifiers and effects."""
