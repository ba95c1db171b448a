"""The quick test with which a specialised function starts. See the note "direct calls"."""

from collections.abc import Sequence

from xdsl.dialects import func

from opdialect.backends.python.constants import element_dtype
from opdialect.backends.python.direct_calls import numpy_dtype
from opdialect.backends.python.source import FunctionSource, formula_code
from opdialect.dialects.pyboost.direct import required_conditions
from opdialect.model.python_text import python_tuple
from opdialect.model.size_bounds import names_of
from opdialect.model.spec import TensorSpec
from opdialect.operators.tensor_types import spec_of


class EntryTest:
    """It holds only for plain arrays that the full checks would accept as they are."""

    def __init__(self, function: FunctionSource, op: func.FuncOp, names: Sequence[str]) -> None:
        self._function, self._module = function, function.module
        self.sizes: dict[str, str] = {}
        """For each name and formula in the arguments' shapes, the variable that holds it."""
        self._conditions = dict.fromkeys(required_conditions(op))
        self._tests = [
            f"not {self._module.refer(each)}" for each in ("tracers.tapes", "tracers.active")
        ]
        for name, type in zip(names, op.body.block.arg_types, strict=True):
            if spec := spec_of(type):
                self._add_tensor(name, spec, spec.dtype and element_dtype(op, type))

    def add_bounds(self, size: str, low: int, high: int | None) -> None:
        if names_of((size,)) <= self.sizes.keys():
            self._conditions[f"{low} <= {size}" + ("" if high is None else f" <= {high}")] = None

    def write(self) -> str:
        """Returns the variable that holds the outcome."""
        function = self._function
        on_sizes = [
            f"{variable} == {self._in_python(formula)}"
            for formula, variable in self.sizes.items()
            if not formula.isidentifier()
        ]
        on_sizes += [f"({self._in_python(condition)})" for condition in self._conditions]
        outcome, tests = function.scope.claim("is_usual"), self._tests + on_sizes
        if not any("/" in test or "%" in test for test in on_sizes):
            function.wrapped(f"{outcome} = (", tests, ")", " and ")
            return outcome
        with function.block("try:"):
            function.wrapped(f"{outcome} = (", tests, ")", " and ")
        with function.block(f"except {self._module.refer('ZeroDivisionError')}:"):
            function.add(f"{outcome} = False")
        return outcome

    def _add_tensor(self, name: str, spec: TensorSpec, dtype: str | None) -> None:
        module = self._module
        allowed = module.refer("dtypes.ANY_DTYPE")
        if dtype:
            # A tuple tries identity, which is quick, and then equality, for an unpickled array.
            only = python_tuple([numpy_dtype(module, dtype)])
            allowed = module.constant(f"_ONLY_{dtype.upper()}", only)
        tests = [module.has_type(name, "ndarray").holds, f"{name}.dtype in {allowed}"]
        if spec.shape is not None:
            if not all(isinstance(size, int) or size in self.sizes for size in spec.shape):
                tests.append(f"{name}.ndim == {len(spec.shape)}")
            sizes = [self._size(f"{name}.shape[{at}]", size) for at, size in enumerate(spec.shape)]
            tests.append(f"{name}.shape == {python_tuple(sizes)}")
        self._tests.append(" and ".join(tests))

    def _size(self, actual: str, declared: int | str | None) -> str:
        """What `actual` must be. A name or a formula takes the size that it first meets."""
        if not isinstance(declared, str):
            return actual if declared is None else str(declared)
        if declared in self.sizes:
            return self.sizes[declared]
        wanted = declared if declared.isidentifier() else "size"
        self.sizes[declared] = self._function.scope.claim(wanted)
        return f"({self.sizes[declared]} := {actual})"

    def _in_python(self, formula: str) -> str:
        return formula_code(self._module, formula, self.sizes.__getitem__)
