"""GraphEngine graphs, and the adapters that map operators onto them."""
