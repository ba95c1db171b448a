"""What a program says of its own values and types, for the verifier and the passes."""
