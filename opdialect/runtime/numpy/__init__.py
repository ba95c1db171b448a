"""NumPy as a host: the steps of stubs and programs on arrays."""
