"""Modules that version 0.1 generated import this first. They carry no stamp to refuse them by."""

from opdialect.model.version import GENERATE_AGAIN

raise ImportError(f"a module that imports opdialect.core {GENERATE_AGAIN}")
