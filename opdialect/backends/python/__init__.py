"""Python source for stubs and programs. It imports `opdialect.runtime`, and not xDSL."""
