"""The IR: definitions, shape computations, dispatch stubs and GraphEngine graphs."""
