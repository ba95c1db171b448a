"""What the registry leaves unsaid: which inputs may be left out or are written, and the results.

All of that can depend on parameters. So the operator is put in a graph with sample parameters,
and again with each one varied in turn.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace

from opdialect.frontends.mxnet.registry import ProbedNode
from opdialect.model.definition import Argument, Result
from opdialect.model.kinds import Kind

NodeMaker = Callable[[Mapping[str, str]], ProbedNode | None]

SAMPLE_COUNT = "3"
ONE_RESULT = (Result("output"),)
ANY_RESULTS = (Result("outputs", depth=1),)


def probe(
    arguments: Sequence[Argument], count: str, make_node: NodeMaker
) -> tuple[tuple[Argument, ...], tuple[Result, ...]]:
    """The arguments made more exact, and the results."""
    operands = [argument for argument in arguments if argument.is_operand]
    attributes = [argument for argument in arguments if not argument.is_operand]
    usual = {each.name: _samples(each)[0] for each in attributes if each.required}
    usual |= {count: SAMPLE_COUNT} if count else {}
    nodes = [node for node in map(make_node, _variations(attributes, usual)) if node]
    operands = [_operand(each, operands, nodes) for each in operands]
    attributes = [_attribute(each, usual, make_node) for each in attributes]
    has_one_result = {node.outputs for node in nodes} == {1}
    return (*operands, *attributes), ONE_RESULT if has_one_result else ANY_RESULTS


def _samples(argument: Argument) -> list[str]:
    if choices := argument.choices or argument.dtypes[:1]:
        return [*choices]
    if argument.kind is Kind.BOOL:
        return ["0", "1"]
    number = "0.5" if argument.kind is Kind.FLOAT else "2,2" if argument.depth else SAMPLE_COUNT
    nested = f"{'(' * argument.depth}{number}{')' * argument.depth}"
    return [nested, *["None"] * argument.optional]


def _variations(attributes: Sequence[Argument], usual: dict[str, str]) -> Iterator[dict[str, str]]:
    yield usual
    for attribute in attributes:
        if attribute.kind is not Kind.FLOAT or attribute.optional:
            others = (each for each in _samples(attribute) if each != usual.get(attribute.name))
            yield from (usual | {attribute.name: sample} for sample in others)


def _operand(operand: Argument, declared: list[Argument], nodes: Sequence[ProbedNode]) -> Argument:
    """A node's inputs are matched by name, or by position where it has names of its own."""
    names, position = {each.name for each in declared}, declared.index(operand)
    if operand.depth:
        is_written = any(set(node.mutated) - names or not node.outputs for node in nodes)
        # MXNet builds no node of multi_sgd_mom_update, which writes its moments.
        return replace(operand, written=is_written or not nodes)
    nodes = [node for node in nodes if node.outputs]
    own = [
        operand.name if names.issuperset(node.inputs) else next(iter(node.inputs[position:]), None)
        for node in nodes
    ]
    pairs = [*zip(own, nodes, strict=True)]
    operand = replace(operand, written=any(name in node.mutated for name, node in pairs))
    # Without an answer, the call itself will tell whether MXNet needs it.
    is_needed = all(name in node.inputs for name, node in pairs) if nodes else position == 0
    if is_needed or any(each.depth for each in declared):
        return operand
    return replace(operand, optional=True, default=None)


def _attribute(attribute: Argument, usual: dict[str, str], make_node: NodeMaker) -> Argument:
    """The bounds of a slice are called shapes too, but their members may be None."""
    is_shape = attribute.kind is Kind.INT and attribute.depth == 1
    if is_shape and make_node(usual | {attribute.name: "(2,None)"}):
        return replace(attribute, kind=Kind.ANY)
    return attribute
