"""Where `pickle` finds the stubs of the built-in libraries, as in `built_in_stubs.ms.add`."""

from typing import Any

from opdialect.model.built_in import BUILT_INS, built_in_library


def __getattr__(dialect: str) -> Any:
    if dialect not in BUILT_INS:
        raise AttributeError(dialect)
    return built_in_library(dialect).stubs()
