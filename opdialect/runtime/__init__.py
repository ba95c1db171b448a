"""What generated Python imports. Nothing here imports xDSL."""
