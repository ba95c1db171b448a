"""The two commands, `opdialect-opt` and `opdialect`."""
