"""Which variables may change their list.

Lists are values in the IR, so a change is seen through one variable only. That is what Python does
as long as no other name shares the list. Any other change is refused.
"""

import ast
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from opdialect.rules.compiler.builder import RuleError

MUTATORS = ("append", "extend", "insert", "pop", "reverse", "sort")


@dataclass
class ListSharing:
    """Of the variables of one call."""

    owners: set[str] = field(default_factory=set[str])
    """Variables that alone refer to their list, which may therefore be changed."""
    sharers: set[str] = field(default_factory=set[str])
    elements: set[str] = field(default_factory=set[str])
    """Variables that hold an element of one of those, which `+= [...]` would change in place."""

    def passed_on(self, node: ast.expr) -> set[str]:
        """The variables whose changeable lists `node` passes on or stores as they are."""
        return set(_uncopied_names(node)) & (self.owners | self.sharers)

    def share(self, names: set[str]) -> None:
        self.owners -= names
        self.sharers |= names

    def note_assignment(self, targets: Sequence[ast.expr], source: ast.expr) -> None:
        match targets, source:
            case [ast.Tuple(elts=parts)], ast.Tuple(elts=values) if len(parts) == len(values):
                for part, value in zip(parts, values, strict=True):
                    self.note_assignment([part], value)
                return
        names, sources = bare_names(*targets), bare_names(source)
        shared = sources & (self.owners | self.sharers)
        self.owners -= names
        self.sharers -= names
        self.elements -= names
        is_display = isinstance(source, ast.List)
        if shared or (len(targets) > 1 and is_display):
            self.share(shared | names)
        elif len(targets) == 1 and (is_display or not sources) and _makes_list(source):
            self.owners |= names
        match source:
            case ast.Subscript(value=items) if _is_element(source) and self.passed_on(items):
                self.elements |= names
            case ast.ListComp(elt=ast.Name() as element):
                self.share(self.passed_on(element))

    def check_change(self, name: str) -> None:
        if name not in self.owners:
            raise RuleError(f"'{name}' is a tuple or is shared; change a copy, list({name})")

    def check_extension(self, node: ast.AugAssign) -> None:
        """`+= [...]` changes a list in place, and so also the list that holds it."""
        name = ast.unparse(node.target)
        if name in self.sharers:
            self.check_change(name)
        if (_is_element(node.target) or name in self.elements) and _makes_list(node.value):
            raise RuleError(f"'{name}' is a list inside a list; write {name} = {name} + [...]")


def bare_names(*nodes: ast.expr) -> set[str]:
    """The variables whose very objects `nodes` may hold or be."""
    names: set[str] = set()
    for node in nodes:
        match node:
            case ast.Name():
                names.add(node.id)
            case ast.Tuple(elts=parts) | ast.List(elts=parts) | ast.BoolOp(values=parts):
                names |= bare_names(*parts)
            case ast.IfExp():
                names |= bare_names(node.body, node.orelse)
    return names


def _is_element(node: ast.expr) -> bool:
    return isinstance(node, ast.Subscript) and not isinstance(node.slice, ast.Slice)


def _uncopied_names(node: ast.AST) -> Iterator[str]:
    match node:
        case ast.Name():
            yield node.id
        case ast.Call(func=ast.Name(id="list" | "tuple" | "sorted")):
            pass
        case ast.Call():
            for argument in (*node.args, *(keyword.value for keyword in node.keywords)):
                yield from _uncopied_names(argument)
        case ast.ListComp(elt=element) | ast.GeneratorExp(elt=element):
            yield from _uncopied_names(element)
        case ast.List(elts=elements) | ast.Tuple(elts=elements):
            yield from (name for element in elements for name in _uncopied_names(element))


def _makes_list(node: ast.expr) -> bool:
    """Whether `node` is a new list, as opposed to a tuple or to someone else's list."""
    match node:
        case ast.List() | ast.ListComp() | ast.Call(func=ast.Name(id="list" | "sorted")):
            return True
        case ast.Call(func=ast.Attribute(attr="copy")):
            return True
        case ast.BinOp():
            return _makes_list(node.left) or _makes_list(node.right)
        case ast.IfExp():
            return _makes_list(node.body) and _makes_list(node.orelse)
        case ast.Subscript(slice=ast.Slice()):
            return _makes_list(node.value)
    return False
