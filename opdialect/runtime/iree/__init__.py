"""IREE as an engine: `compiler` makes a binary of MLIR text, and `functions` runs it."""
