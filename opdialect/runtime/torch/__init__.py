"""What generated code needs to run operators on torch tensors, and to register them."""
