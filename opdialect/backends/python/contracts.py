"""Spells what a user's kernel is held to, for `runtime.contracts`."""

from opdialect.backends.python.regions import seen_of, write_region
from opdialect.backends.python.source import FunctionSource, ModuleSource
from opdialect.dialects import pyboost
from opdialect.dialects.shapecalc.regions import CalcOp
from opdialect.dialects.shapecalc.types import TENSOR, Form
from opdialect.model.definition import Definition
from opdialect.model.python_text import python_identifiers, python_tuple

_HOME = "opdialect.runtime.contracts"


def write_contract(
    module: ModuleSource, name: str, stub: pyboost.StubOp, definition: Definition | None
) -> str:
    """Adds a function that gives the stub's `Contract`, and returns its name."""
    dispatch = next(op for op in stub.body.ops if isinstance(op, pyboost.DispatchOp))
    record = next((op for op in stub.body.ops if isinstance(op, pyboost.RecordOp)), None)
    keywords = [pyboost.argument_of(dispatch, at).keyword for at in range(dispatch.arguments)]
    function = FunctionSource(module, python_identifiers(keywords))
    contract = module.scope.claim(f"_{name}_contract")
    with function.block(f"def {contract}() -> {module.refer('Contract', _HOME)}:"):
        fields = [repr(tuple(keywords)), _outputs(module, dispatch, record, definition)]
        if record and record.written:
            fields.append("writes=True")
        fields += _write_rule(function, dispatch, keywords)
        function.wrapped(f"return {module.refer('Contract')}(", fields, ")")
    module.sections.append(function.lines)
    return contract


def _outputs(
    module: ModuleSource,
    dispatch: pyboost.DispatchOp,
    record: pyboost.RecordOp | None,
    definition: Definition | None,
) -> str:
    results = dict(enumerate(definition.results if definition else ()))
    inplace = dict(enumerate(record.inplace if record else ()))
    outputs = []
    for position, form in enumerate(map(Form.of, dispatch.result_types)):
        result = results.get(position)
        options = {
            "is_tensor": () if form.element == TENSOR else False,
            "is_list": bool(form.depth) or (),
            "optional": form.optional or (),
            "inplace": () if inplace.get(position) is None else inplace[position],
            "dtypes": result.dtypes if result else (),
            "ranks": result.ranks if result else (),
        }
        module.refer("Output", _HOME)
        name = result.name if result else f"output{position}"
        outputs.append(module.call("Output", repr(name), **options))
    return python_tuple(outputs)


def _write_rule(
    function: FunctionSource, dispatch: pyboost.DispatchOp, keywords: list[str]
) -> list[str]:
    """Writes the whole shape rule, of which the stub keeps only the checks.

    Returns the fields of the contract that refer to it.
    """
    operands = list(dispatch.operands)
    given, shapes = operands[: dispatch.arguments], operands[dispatch.arguments :]
    calc = shapes[0].owner if shapes else None
    if not isinstance(calc, CalcOp) or not calc.body.blocks:
        return []
    if list(calc.operands) != given or list(calc.results) != shapes:
        return []
    parameters = python_identifiers(keywords)
    rule, seen_by_rule = map(function.scope.claim, ("rule", "seen_by_rule"))
    function.wrapped(f"def {rule}(", parameters, "):")
    with function.block():
        results = write_region(function, calc.body, parameters, keywords)
        function.add(f"return {python_tuple(results)}")
    seen = [
        part
        for value, parameter in zip(calc.body.block.args, parameters, strict=True)
        for part in seen_of(function.module, value, parameter, has_ranks=False)
    ]
    function.add("")
    function.wrapped(f"def {seen_by_rule}(", parameters, "):")
    with function.block():
        function.add(f"return {python_tuple(seen)}")
    function.add("")
    return [f"rule={rule}", f"seen_by_rule={seen_by_rule}"]
