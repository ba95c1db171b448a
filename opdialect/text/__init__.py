"""Reading and printing IR text."""
