"""The attributes with which `--specialize-stubs` marks calls that can skip their stub.

Note "direct calls". A marked call goes straight to its built-in kernel, provided that its function
has passed a test on entry. The test never raises an error. A run that fails it calls every stub, so
each error still arises at its own operation, after the same writes, and in the stub's own words.
The rule proves the types of a marked call's results, so they are no claims.
"""

from collections.abc import Iterable, Mapping

from xdsl.dialects.builtin import ArrayAttr, DictionaryAttr, StringAttr
from xdsl.ir import Attribute, Operation

from opdialect.dialects.literals import LiteralAttr
from opdialect.model.definition import Value

DIRECT = "pyboost.direct"
"""On a call, the arguments that the stub's steps would change, each with its new value.

For a number that is given for a tensor, that is the dtype to which it is promoted."""

REQUIRES = "pyboost.requires"
"""On a function with such calls, what is left of their checks, in Python's syntax.

These are conditions on the named sizes of its arguments."""


def direct_attribute(converted: Mapping[str, Value]) -> Attribute:
    return DictionaryAttr({name: LiteralAttr(value) for name, value in converted.items()})


def converted_arguments(call: Operation) -> dict[str, Value]:
    mark = call.attributes[DIRECT]
    assert isinstance(mark, DictionaryAttr)
    return {name: each.data for name, each in mark.data.items() if isinstance(each, LiteralAttr)}


def requires_attribute(conditions: Iterable[str]) -> Attribute:
    return ArrayAttr(map(StringAttr, conditions))


def required_conditions(function: Operation) -> list[str]:
    mark = function.attributes[REQUIRES]
    assert isinstance(mark, ArrayAttr)
    return [each.data for each in mark if isinstance(each, StringAttr)]
