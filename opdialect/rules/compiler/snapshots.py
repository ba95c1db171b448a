"""What a rule sees outside itself, as it was when the rule was defined.

A rule is compiled when it is first used. By then a loop may have moved on, or a notebook may have
reused a name. So defining a rule records the outer variables that it and its helpers mention, the
contents of their lists and dictionaries, and the attributes that they read of other objects.
A name that has no value yet, such as a helper further down, is looked up when it is needed.
"""

import builtins
import dis
import inspect
import linecache
import re
import sys
from collections import ChainMap, defaultdict
from collections.abc import Iterator, Mapping, MutableMapping
from contextlib import AbstractContextManager, contextmanager, suppress
from contextvars import ContextVar
from functools import lru_cache
from types import CellType, CodeType, FunctionType, MappingProxyType, ModuleType
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

UNSET = object()
"""What a variable holds before it is assigned."""

_ATTRIBUTE_DEPTH = 6
"""How many attributes in a row are followed, since a property can make new objects for ever."""

_FIXED_PACKAGES = frozenset(("opdialect", "numpy", "ml_dtypes", "xdsl"))
_DEF = re.compile(r"\s*def\s+(\w+)")

_current: ContextVar["Snapshot | None"] = ContextVar("snapshot", default=None)
_latest: "WeakValueDictionary[CodeType, Snapshot]" = WeakValueDictionary()
"""By the code of its rule."""


class _Variable(NamedTuple):
    """A global of `function`, or a variable of a function around it."""

    function: Any
    name: str

    @property
    def home(self) -> CellType | dict[str, Any]:
        free = self.function.__code__.co_freevars
        if self.name in free and self.function.__closure__:
            return self.function.__closure__[free.index(self.name)]
        return self.function.__globals__

    def read(self) -> object:
        if isinstance(home := self.home, dict):
            return home.get(self.name, UNSET)
        try:
            return home.cell_contents
        except ValueError:
            return UNSET


class Snapshot:
    def __init__(self, rule: FunctionType) -> None:
        self.variables: defaultdict[int, dict[str, object]] = defaultdict(dict)
        """By the identity of their home, and then by name."""
        self.attributes: dict[tuple[int, str], object] = {}
        self.copies: dict[int, object] = {}
        """Of lists, dictionaries and sets, by the identity of the original."""
        self.lines: dict[str, list[str]] = {}
        self._seen: dict[int, object] = {}
        """Every object met. Holding it keeps its identity from being reused."""
        self._owners: list[tuple[object, int]] = []
        """Objects whose attributes a rule may read, with how many attributes led to each."""
        self._attribute_names: set[str] = set()
        self._late: list[tuple[_Variable, object]] = []
        """Variables that are yet to be assigned, each with what it holds meanwhile."""
        self._siblings: tuple[object, ...] = ()
        """The code of the functions that are defined in the same function as the rule."""
        self._enclosing: dict[str, object] = {}
        """The variables that those share."""
        if (earlier := _latest.get(rule.__code__)) is not None:
            earlier._record_late()  # This is the next turn of a loop, which will reuse its names.
        _latest[rule.__code__] = self
        self._record(rule)
        if self._late:
            self._record_surroundings(rule)
        self._record_attributes()

    def in_effect(self) -> AbstractContextManager[None]:
        self._record_late()
        return seeing(self)

    def _record_late(self) -> None:
        """Records the late variables that have been assigned since."""
        late, self._late = self._late, []
        for variable, before in late:
            if (value := variable.read()) is before:
                self._late.append((variable, before))
            else:
                self.variables[id(variable.home)].setdefault(variable.name, value)
                self._record(value)
        self._record_attributes()

    def _record(self, value: object, depth: int = 0) -> None:
        pending = [value]
        while pending:
            value = pending.pop()
            if isinstance(value, int | float | str | None) or id(value) in self._seen:
                continue
            self._seen[id(value)] = value
            if isinstance(value, FunctionType):
                pending += [] if _is_fixed(value) else self._record_function(value)
            elif isinstance(value, MutableMapping | MappingProxyType):
                self.copies[id(value)] = dict(value)
                pending += value.values()
            elif isinstance(value, list | set | tuple):
                self.copies[id(value)] = set(value) if isinstance(value, set) else tuple(value)
                pending += value
            elif depth < _ATTRIBUTE_DEPTH and not _is_fixed(value):
                self._owners.append((value, depth))

    def _record_function(self, function: FunctionType) -> list[object]:
        """Returns the values that it refers to."""
        code, file = function.__code__, function.__code__.co_filename
        if file not in self.lines:
            linecache.checkcache(file)
            self.lines[file] = linecache.getlines(file, function.__globals__)
        global_names, attribute_names = _names_in(code)
        self._attribute_names |= attribute_names
        names = *code.co_freevars, *global_names
        values = [self._record_variable(_Variable(function, name)) for name in names]
        return [*values, *(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()]

    def _record_variable(self, variable: _Variable) -> object:
        """Returns its value, or None if it has none yet."""
        name, code = variable.name, variable.function.__code__
        recorded = self.variables[id(variable.home)]
        if name not in recorded:
            value = variable.read()
            if name in code.co_freevars and code in self._siblings:
                value = self._enclosing.get(name, value)
            meant = vars(builtins).get(name, UNSET) if value is UNSET else value
            if meant is UNSET or self._is_defined_below(variable, value):
                self._late.append((variable, value))
            else:
                recorded[name] = meant
        return recorded.get(name)

    def _is_defined_below(self, variable: _Variable, value: object) -> bool:
        """Whether the only `def` of this name follows the function that uses it.

        What the name holds now is then left over from an earlier run of the same cell or loop.
        """
        function, name = variable
        is_leftover = (
            isinstance(value, FunctionType)
            and value.__name__ == name
            and value.__globals__ is function.__globals__
        )
        if not is_leftover and value is not UNSET:
            return False
        file = function.__code__.co_filename
        first = _first_definitions(file, self.lines[file]).get(name, 0)
        return first > function.__code__.co_firstlineno

    def _record_surroundings(self, rule: FunctionType) -> None:
        """A helper that does not exist yet may read any of the data around the rule."""
        late = {variable.name for variable, _ in self._late}
        for name, value in list(rule.__globals__.items()):
            if not callable(value) and not name.startswith("__") and name not in late:
                self.variables[id(rule.__globals__)].setdefault(name, value)
                self._record(value)
        frame = inspect.currentframe()
        while frame and not any(each is rule.__code__ for each in frame.f_code.co_consts):
            frame = frame.f_back
        if frame and frame.f_code.co_cellvars:
            self._siblings = frame.f_code.co_consts
            for name, value in list(frame.f_locals.items()):
                if name in frame.f_code.co_cellvars and not callable(value):
                    self._enclosing[name] = value
                    self._record(value)

    def _record_attributes(self) -> None:
        """An attribute may lead to further owners, and to functions that read further names."""
        while unread := [
            (owner, depth, name)
            for owner, depth in self._owners
            for name in self._attribute_names
            if (id(owner), name) not in self.attributes
        ]:
            for owner, depth, name in unread:
                value = UNSET
                with suppress(Exception):  # If the rule does read it, it is reported then.
                    value = getattr(owner, name)
                self.attributes[id(owner), name] = value
                self._record(value, depth + 1)


@contextmanager
def seeing(snapshot: Snapshot | None) -> Iterator[None]:
    """None is for built-in rules, whose surroundings never change."""
    token = _current.set(snapshot)
    try:
        yield
    finally:
        _current.reset(token)


def visible_names(function: FunctionType) -> Mapping[str, Any]:
    """The outer variables of a function, for the rule that is being compiled."""
    snapshot = _current.get()
    recorded = snapshot.variables if snapshot else {}
    free = {}
    for name in function.__code__.co_freevars:
        variable = _Variable(function, name)
        free[name] = recorded.get(id(variable.home), {}).get(name, variable.read())
    live = function.__globals__
    return ChainMap(free, recorded.get(id(live), {}), live, builtins.__dict__)


def contents_of(value: Any) -> Any:
    """A list, a dictionary or a set as it was. Anything else is returned as it is."""
    snapshot = _current.get()
    return snapshot.copies.get(id(value), value) if snapshot else value


def attribute_of(owner: Any, name: str) -> Any:
    """As `getattr`."""
    snapshot = _current.get()
    value = snapshot.attributes.get((id(owner), name), UNSET) if snapshot else UNSET
    return getattr(owner, name) if value is UNSET else value


def lines_of(file: str) -> list[str]:
    """The text that ran, though the file may have been edited since."""
    snapshot = _current.get()
    return (snapshot and snapshot.lines.get(file)) or linecache.getlines(file)


def _is_fixed(value: object) -> bool:
    """Whether it belongs to this package, to NumPy or to Python's own modules."""
    if isinstance(value, ModuleType | FunctionType):
        module = value.__name__ if isinstance(value, ModuleType) else value.__module__
        package = (module or "").partition(".")[0]
        return package in _FIXED_PACKAGES or package in sys.stdlib_module_names
    cls = value if isinstance(value, type) else type(value)
    return cls.__module__.partition(".")[0] in _FIXED_PACKAGES


@lru_cache(maxsize=4096)
def _names_in(code: CodeType) -> tuple[frozenset[str], frozenset[str]]:
    """The globals and the attributes that it reads, in comprehensions too."""
    global_names, attribute_names = set(), set()
    for step in dis.get_instructions(code):
        if step.opname == "LOAD_GLOBAL":
            global_names.add(step.argval)
        elif step.opname in ("LOAD_ATTR", "LOAD_METHOD"):
            attribute_names.add(step.argval)
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            inner_globals, inner_attributes = _names_in(inner)
            global_names |= inner_globals
            attribute_names |= inner_attributes
    return frozenset(global_names), frozenset(attribute_names)


_definitions: dict[str, tuple[list[str], dict[str, int]]] = {}


def _first_definitions(file: str, lines: list[str]) -> dict[str, int]:
    """The line of the first `def` of each name. A file is scanned once, not once for each rule."""
    if file not in _definitions or _definitions[file][0] is not lines:
        first: dict[str, int] = {}
        for number, line in enumerate(lines, 1):
            if found := _DEF.match(line):
                first.setdefault(found[1], number)
        _definitions[file] = (lines, first)
    return _definitions[file][1]
