"""Which modules another process can import."""

import inspect
import sys
from types import ModuleType


def importable_module(name: str | None) -> ModuleType | None:
    """The loaded module of that name, unless it is a script or has no file to come from."""
    module = sys.modules.get(name or "")
    is_script = name in ("__main__", "__mp_main__")
    return module if getattr(module, "__spec__", None) and not is_script else None


def importing_module() -> str | None:
    """The module whose import is running now. None in a script, a notebook or a later call."""
    frame = inspect.currentframe()
    while frame and frame.f_code.co_name != "<module>":
        frame = frame.f_back
    module = importable_module(frame.f_globals.get("__name__")) if frame else None
    return module.__name__ if frame and module and vars(module) is frame.f_globals else None
