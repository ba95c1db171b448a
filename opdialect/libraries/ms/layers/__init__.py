"""Products, and the layers and steps of a network that are built on them."""
