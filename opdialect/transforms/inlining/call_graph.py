"""Which functions of a module call which, and how to give them new bodies all at once."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property

from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp, SymbolRefAttr
from xdsl.ir import Block, Operation, Region
from xdsl.rewriter import Rewriter

from opdialect.operators.operations import program_operations
from opdialect.transforms.guarded_casts import guard_casts

Edges = Mapping[func.FuncOp, list[func.FuncOp]]
Bodies = dict[func.FuncOp, Block | None]
"""For each function that is still needed its new body, or None if it stays as it is."""


def modules_in(module: ModuleOp) -> Iterator[ModuleOp]:
    """Itself and those inside it. Each has its own function names."""
    yield module
    for op in module.ops:
        if isinstance(op, ModuleOp):
            yield from modules_in(op)


class CallGraph:
    """Of the functions that have a body."""

    def __init__(self, module: ModuleOp) -> None:
        self.functions = {op.sym_name.data: op for op in module.ops if isinstance(op, func.FuncOp)}
        self._module = module
        self.callees: Edges = {
            function: self._called_in(function)
            for function in self.functions.values()
            if function.body.blocks
        }
        """With one entry for each call."""
        self.callees_first = _postorder(self.callees, self.callees, set())

    def callee(self, op: Operation) -> func.FuncOp | None:
        """None unless `op` calls a function whose body the module has."""
        if not isinstance(op, func.CallOp):
            return None
        function = self.functions.get(op.callee.string_value())
        return function if function is not None and function.body.blocks else None

    def _called_in(self, body: Block | Operation) -> list[func.FuncOp]:
        return [callee for op in body.walk() if (callee := self.callee(op)) is not None]

    @cached_property
    def recursive(self) -> set[func.FuncOp]:
        """The functions on a cycle of calls, by Kosaraju's algorithm."""
        callers: Edges = {function: [] for function in self.callees}
        for function, callees in self.callees.items():
            for callee in callees:
                callers[callee].append(function)
        found, seen = set[func.FuncOp](), set[func.FuncOp]()
        for function in reversed(self.callees_first):
            component = _postorder([function], callers, seen)
            if len(component) > 1 or function in self.callees[function]:
                found.update(component)
        return found

    @cached_property
    def entries(self) -> list[func.FuncOp]:
        """The functions that stay even if no call of them does."""
        called = {callee for callees in self.callees.values() for callee in callees}
        named = _symbols_outside_calls(self._module)
        entries = [
            function
            for function in self.callees
            if not _is_private(function)
            or function not in called
            or function.sym_name.data in named
        ]
        reached = set(_postorder(entries, self.callees, set()))
        return entries + [function for function in self.callees if function not in reached]

    def new_bodies(self, rewritten: Callable[[func.FuncOp], Block | None]) -> Bodies:
        """Rewrites the entries, and whatever they still call afterwards. Changes nothing yet."""
        bodies: Bodies = {}
        pending = self.entries[::-1]
        while pending:
            if (function := pending.pop()) not in bodies:
                body = bodies[function] = rewritten(function)
                pending += self.callees[function] if body is None else self._called_in(body)
        return bodies

    def commit(self, bodies: Bodies) -> None:
        """Also erases the private functions that are no longer called."""
        for function in self.callees:
            if function not in bodies:
                Rewriter.erase_op(function)
            elif (body := bodies[function]) is not None:
                function.detach_region(function.body).erase()
                function.add_region(Region(body))
                guard_casts(function)


def _is_private(function: func.FuncOp) -> bool:
    return function.sym_visibility is not None and function.sym_visibility.data == "private"


def _symbols_outside_calls(module: ModuleOp) -> set[str]:
    """Those that anything mentions but a call inside a function."""
    outside_functions = {op for op in module.ops if isinstance(op, func.CallOp)}
    return {
        attribute.root_reference.data
        for op in program_operations(module)
        if not isinstance(op, func.CallOp) or op in outside_functions
        for attribute in (*op.properties.values(), *op.attributes.values())
        if type(attribute) is SymbolRefAttr
    }


def _postorder(
    starts: Iterable[func.FuncOp], edges: Edges, seen: set[func.FuncOp]
) -> list[func.FuncOp]:
    """What `starts` reach and `seen` lacks. Without recursion, since calls can nest deeply."""
    order: list[func.FuncOp] = []
    path: list[tuple[func.FuncOp | None, Iterator[func.FuncOp]]] = [(None, iter(starts))]
    while path:
        function, successors = path[-1]
        successor = next((each for each in successors if each not in seen), None)
        if successor is not None:
            seen.add(successor)
            path.append((successor, iter(edges[successor])))
            continue
        path.pop()
        if function is not None:
            order.append(function)
    return order
