"""C++ for the native core: stubs, shape rules, functors and tables. It knows no host."""
