"""The C++ that all packages share, and the build.

`include/` and `src/` are the core, which knows no framework. Each host has a folder of its own.
"""
