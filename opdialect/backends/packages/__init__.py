"""The files of a built package beside its C++: its Python, and what `pip wheel` needs."""
