"""The built-in operator sets, written as a user would write them."""
