"""Whether one call of an operator writes, where its definition can only say that some do."""

from collections.abc import Mapping

from opdialect.model.definition import Definition

_WRITES_ONLY_WITH = {"ms.batch_norm_ext": "training", "ms.embedding": "max_norm"}
"""The operators that write only if this argument is neither None nor False."""


def may_write(definition: Definition, arguments: Mapping[str, object]) -> bool:
    """An argument that only a run will tell counts as set."""
    switch = _WRITES_ONLY_WITH.get(definition.op_name)
    if switch is not None and switch in arguments:
        return arguments[switch] is not None and arguments[switch] is not False
    return definition.writes_arguments
