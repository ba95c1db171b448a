"""`return`, `break` and `continue`, for which a region has no operation.

What follows an `if` that may jump is compiled into each branch that does not. So that it is not
compiled twice, `with_jumps_hoisted` first rewrites the `if`:

    if a:                      taken = False
        if b:                  if a:
            return x               if b:
    rest                               taken = True
                               if taken:
                                   return x
                               rest
"""

import ast
from collections.abc import Iterable, Iterator, Sequence

from opdialect.rules.compiler.list_sharing import MUTATORS

JUMPS = (ast.Return, ast.Break, ast.Continue)


def jumps_in(statements: Iterable[ast.stmt]) -> Iterator[ast.stmt]:
    """The statements that would jump out of `statements`."""
    for node in statements:
        if isinstance(node, JUMPS):
            yield node
        elif isinstance(node, ast.If):
            yield from jumps_in(node.body + node.orelse)
        elif isinstance(node, ast.For):
            yield from (jump for jump in jumps_in(node.body) if isinstance(jump, ast.Return))


def mutated_in(statement: ast.stmt) -> Iterator[str]:
    for node in ast.walk(statement):
        match node:
            case ast.Subscript(value=ast.Name(id=name), ctx=ast.Store() | ast.Del()):
                yield name
            case ast.Attribute(value=ast.Name(id=name)) if node.attr in MUTATORS:
                yield name


def assigned_in(statement: ast.stmt) -> Iterator[str]:
    yield from mutated_in(statement)
    for node in ast.walk(statement):
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            yield node.id


def with_jumps_hoisted(node: ast.If, rest: Sequence[ast.stmt]) -> list[ast.stmt] | None:
    """What to compile in place of `node`. None if there is no need, or no way.

    There is no way if later statements use a variable that `node` assigns: it may be a constant,
    or have another type, on each path.
    """
    if not any(jumps_in([node])) or _always_jumps(node.body) or _always_jumps(node.orelse):
        return None
    exits: list[ast.If] = []
    (flagged,) = _flagged([node], exits)
    used = {
        each.id
        for statement in (*rest, *(inner for exit in exits for inner in exit.body))
        for each in ast.walk(statement)
        if isinstance(each, ast.Name)
    }
    if not rest or any(jumps_in([flagged])) or not used.isdisjoint(assigned_in(flagged)):
        return None
    return [*(_set_flag(exit.body[0], False) for exit in exits), flagged, *exits]


def _always_jumps(statements: Sequence[ast.stmt]) -> bool:
    return any(
        isinstance(node, JUMPS)
        or (isinstance(node, ast.If) and _always_jumps(node.body) and _always_jumps(node.orelse))
        for node in statements
    )


def _flagged(statements: Sequence[ast.stmt], exits: list[ast.If]) -> list[ast.stmt]:
    """Each branch that always jumps goes to `exits`, and sets a flag in its place."""
    if _always_jumps(statements):
        first = statements[0]
        exits.append(ast.copy_location(ast.If(_flag(first, ast.Load()), [*statements], []), first))
        return [_set_flag(first, True)]
    for at, node in enumerate(statements):
        if isinstance(node, ast.If) and any(jumps_in([node])):
            then, otherwise, following = node.body, node.orelse, statements[at + 1 :]
            if _always_jumps(then):
                otherwise = [*otherwise, *following]
            elif _always_jumps(otherwise):
                then = [*then, *following]
            elif following:
                break
            branches = _flagged(then, exits), _flagged(otherwise, exits)
            return [*statements[:at], ast.copy_location(ast.If(node.test, *branches), node)]
    return [*statements]


def _flag(branch: ast.stmt, context: ast.expr_context) -> ast.Name:
    """With a name that Python cannot spell."""
    name = f"<jumps at {branch.lineno}:{branch.col_offset}>"
    return ast.copy_location(ast.Name(name, context), branch)


def _set_flag(branch: ast.stmt, value: bool) -> ast.stmt:
    constant = ast.copy_location(ast.Constant(value), branch)
    return ast.copy_location(ast.Assign([_flag(branch, ast.Store())], constant, lineno=0), branch)
