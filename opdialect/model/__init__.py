"""What the compiler and generated code share. Imports neither xDSL nor NumPy."""
