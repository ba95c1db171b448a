"""Checks that what `--lower-shape-calc` leaves of a rule does what the whole rule does."""

from xdsl.dialects import arith, func
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, Region

import opdialect
from opdialect import DiagnosticError, OperatorError, Tensor, TensorSpec
from opdialect.dialects.shapecalc.regions import BindOp, CalcOp, argument_names
from opdialect.operators.attributes import attribute_of
from opdialect.operators.tensor_types import spec_of, type_of
from opdialect.rules.runner import Runner

REFUSED = "refused"
UNCOUNTED = "the number of results depends on a hidden size, so there is no such program"


def whole_rule(operator, keywords):
    try:
        results = operator.infer(**keywords)
    except OperatorError:
        return REFUSED
    return [
        spec.shape for each in results for spec in (each if type(each) is list else [each]) if spec
    ]


def lowered_rule(operator, keywords, blurred):
    """The results' shapes, from a program whose types say only `blurred(shape)` of each tensor."""
    block, tensors = Block(), {}

    def parameter(value):
        if isinstance(value, list) and value and isinstance(value[0], TensorSpec):
            return [*map(parameter, value)]
        if not isinstance(value, TensorSpec):
            return value
        argument = block.insert_arg(
            type_of(TensorSpec(blurred(value.shape), value.dtype)), len(block.args)
        )
        tensors[argument] = Tensor(value.shape, value.dtype)
        return argument

    given = {name: parameter(value) for name, value in keywords.items()}
    for argument in operator.arguments:
        if argument.is_operand and isinstance(given.get(argument.name), int | float):
            block.add_op(constant := arith.ConstantOp(attribute_of(given[argument.name])))
            given[argument.name] = constant.result
    try:
        use = operator.build(**given)
        block.add_ops([use, func.ReturnOp(*use.results)])
        module = ModuleOp([func.FuncOp("f", (block.arg_types, use.result_types), Region(block))])
        opdialect.run_passes(module, "lower-shape-calc,cse,dce", opdialect.new_context(), True)
        return _shapes(block, use, tensors)
    except OperatorError as error:
        return UNCOUNTED if "cannot be inferred" in str(error) else REFUSED
    except DiagnosticError as error:
        raise AssertionError(f"a use that inference accepts was not lowered: {error}") from None


def _shapes(block, use, values):
    for op in block.ops:
        if isinstance(op, CalcOp):
            run = Runner(op.body, argument_names(op.body)).compiled
            values.update(zip(op.results, run(*map(values.get, op.operands)), strict=True))
    bound = {op.operands[0]: values[op.operands[1]] for op in block.ops if isinstance(op, BindOp)}
    return [bound.get(each, spec.shape) for each in use.results if (spec := spec_of(each.type))]


def blurring(random):
    """Hides each size at random, or gives it a name that equal sizes share."""

    def blurred(shape):
        return [random.choice([size, None, None, f"n{size}"]) for size in shape]

    return blurred
