"""ATen's overloads as operators: their names, and the two calls that a definition cannot spell."""

from collections.abc import Mapping
from typing import Any

from opdialect.model.definition import Definition, irdl_name

DIALECT = "aten"

OVERLOAD_LABEL = "overload"
"""PyTorch's name for the operator, such as `add.Tensor` or `relu.default`."""

SKIPPED = "skipped"
"""A list of tensors cannot hold None. This argument, which ATen lacks, says where one stands."""


def overload_of(definition: Definition) -> str:
    return str(dict(definition.labels)[OVERLOAD_LABEL])


def identifier_of(overload: str) -> str:
    """`add.Tensor` is `add_Tensor`, and `relu.default` is `relu`, as in ATen's C++."""
    return overload.removesuffix(".default").replace(".", "_")


def symbol_of(overload: str) -> str:
    """Its name in the IR, which has no capitals and no leading underscore.

    The underscore that marks an overload as in place goes last: `add_.Tensor` is `add_tensor_`.
    """
    name, _, variant = overload.removesuffix(".default").partition(".")
    words = irdl_name(f"{name.strip('_')}_{variant.lower()}").removesuffix("_")
    return f"{words}_" if name.endswith("_") and not name.endswith("__") else words


def scalar_twin(overload: str) -> str:
    """PyTorch calls `add.Tensor` with a number for `other` too, and means `add.Scalar`.

    A number is weaker in promotion than any tensor, so it cannot be passed as one.
    """
    name, _, variant = overload.partition(".")
    return f"{name}.{'Scalar' if variant == 'default' else variant.replace('Tensor', 'Scalar')}"


def without_nones(definition: Definition, keywords: Mapping[str, Any]) -> Mapping[str, Any]:
    """The arguments of a call, with each None among its `indices` moved to `SKIPPED`."""
    indices = keywords.get("indices")
    if not isinstance(indices, tuple | list) or definition.arguments[-1].name != SKIPPED:
        return keywords
    if not (skipped := tuple([at for at, index in enumerate(indices) if index is None])):
        return keywords
    tensors = tuple([index for index in indices if index is not None])
    return {**keywords, "indices": tensors, SKIPPED: skipped}
