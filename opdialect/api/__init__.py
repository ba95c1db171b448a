"""What `import opdialect` exposes, and what the built-in libraries are written with.

Each name loads on first use, so that generated code can import the runtime without xDSL.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from opdialect.api.contexts import new_context as new_context
    from opdialect.api.functors import functor as functor
    from opdialect.api.gradients import grad as grad
    from opdialect.api.gradients import stop_gradient as stop_gradient
    from opdialect.api.gradients import value_and_grad as value_and_grad
    from opdialect.api.library import Dialect as Dialect
    from opdialect.api.library import Library as Library
    from opdialect.api.loading import load as load
    from opdialect.api.operator import Operator as Operator
    from opdialect.api.output import write_output as write_output
    from opdialect.api.pipeline import emit as emit
    from opdialect.api.pipeline import parse as parse
    from opdialect.api.pipeline import read as read
    from opdialect.api.pipeline import run_passes as run_passes
    from opdialect.api.pipeline import verify as verify
    from opdialect.api.programs import Program as Program
    from opdialect.api.storing import write as write
    from opdialect.api.tracing import trace as trace
    from opdialect.diagnostics import DiagnosticError as DiagnosticError
    from opdialect.model.annotations import Constraint as Constraint
    from opdialect.model.annotations import DType as DType
    from opdialect.model.annotations import FloatTensor as FloatTensor
    from opdialect.model.annotations import IntTensor as IntTensor
    from opdialect.model.annotations import Number as Number
    from opdialect.model.annotations import Shape as Shape
    from opdialect.model.annotations import TensorOrNumber as TensorOrNumber
    from opdialect.model.annotations import Unsigned as Unsigned
    from opdialect.model.errors import OperatorError as OperatorError
    from opdialect.model.nests import flatten as flatten
    from opdialect.model.sizes import Size as Size
    from opdialect.model.spec import TensorSpec as TensorSpec
    from opdialect.model.vocabulary import Tensor as Tensor
    from opdialect.model.vocabulary import broadcast as broadcast
    from opdialect.model.vocabulary import data_dependent as data_dependent
    from opdialect.model.vocabulary import promote as promote
    from opdialect.model.vocabulary import require as require
    from opdialect.operators.functor import Functor as Functor
    from opdialect.operators.functor_calls import FunctorRegistry as FunctorRegistry

_EXPORTS = {
    "api.contexts": "new_context",
    "api.functors": "functor",
    "api.gradients": "grad stop_gradient value_and_grad",
    "api.library": "Dialect Library",
    "api.loading": "load",
    "api.operator": "Operator",
    "api.output": "write_output",
    "api.pipeline": "emit parse read run_passes verify",
    "api.programs": "Program",
    "api.storing": "write",
    "api.tracing": "trace",
    "model.annotations": (
        "Constraint DType FloatTensor IntTensor Number Shape TensorOrNumber Unsigned"
    ),
    "model.errors": "OperatorError",
    "model.nests": "flatten",
    "model.sizes": "Size",
    "model.spec": "TensorSpec",
    "model.vocabulary": "Tensor broadcast data_dependent promote require",
    "diagnostics": "DiagnosticError",
    "operators.functor": "Functor",
    "operators.functor_calls": "FunctorRegistry",
}
_HOMES = {name: module for module, names in _EXPORTS.items() for name in names.split()}

__all__ = sorted(_HOMES)  # pyright: ignore[reportUnsupportedDunderAll]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(f"opdialect.{_HOMES[name]}"), name)
    return value
