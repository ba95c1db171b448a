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
from collections import ChainMap
from collections.abc import Iterator, Mapping, MutableMapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import lru_cache
from types import CodeType, FunctionType, MappingProxyType, ModuleType
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

_UNSET: Any = object()
_ATTRIBUTE_DEPTH = 6
"""How many attributes in a row are followed, since a property can make new objects for ever."""

_FIXED_PACKAGES = frozenset(("opdialect", "numpy", "ml_dtypes", "xdsl"))
_DEF = re.compile(r"\s*def\s+(\w+)")

_current: ContextVar["Snapshot | None"] = ContextVar("snapshot", default=None)
_latest: "WeakValueDictionary[CodeType, Snapshot]" = WeakValueDictionary()
"""By the code of its rule."""


class _Variable(NamedTuple):
    """A global of `function`, or a variable of a function around it."""

    function: FunctionType
    name: str

    @property
    def home(self) -> Any:
        """The cell or the dictionary of globals that holds it."""
        free = self.function.__code__.co_freevars
        if self.name in free and self.function.__closure__:
            return self.function.__closure__[free.index(self.name)]
        return self.function.__globals__  # pyright: ignore[reportAttributeAccessIssue]

    @property
    def key(self) -> tuple[int, str]:
        return id(self.home), self.name

    def read(self) -> Any:
        if isinstance(home := self.home, dict):
            return home.get(self.name, _UNSET)
        try:
            return home.cell_contents
        except ValueError:
            return _UNSET


class Snapshot:
    def __init__(self, rule: FunctionType) -> None:
        self._variables: dict[tuple[int, str], Any] = {}
        self._attributes: dict[tuple[int, str], Any] = {}
        self._copies: dict[int, Any] = {}
        """Of lists, dictionaries and sets, by the identity of the original."""
        self._seen: dict[int, Any] = {}
        """Every object met. Holding it keeps its identity from being reused."""
        self._owners: list[tuple[Any, int]] = []
        """Objects whose attributes a rule may read, with how many attributes led to each."""
        self._attribute_names: set[str] = set()
        self._lines: dict[str, list[str]] = {}
        self._late: list[tuple[_Variable, Any]] = []
        """Variables that are yet to be assigned, each with what it holds meanwhile."""
        self._enclosing: tuple[tuple[Any, ...], dict[str, Any]] = ((), {})
        if (earlier := _latest.get(rule.__code__)) is not None:
            earlier._settle()  # This is the next turn of a loop, which will reuse its names.
        _latest[rule.__code__] = self
        self._record(rule)
        if self._late:
            self._record_surroundings(rule)
        self._record_attributes()

    @contextmanager
    def in_effect(self) -> Iterator[None]:
        self._settle()
        with seeing(self):
            yield

    def _settle(self) -> None:
        """Records the late variables that have been assigned since."""
        late, self._late = self._late, []
        for variable, before in late:
            if (value := variable.read()) is before:
                self._late.append((variable, before))
            else:
                self._variables.setdefault(variable.key, value)
                self._record(value)
        self._record_attributes()

    def _record(self, value: Any, depth: int = 0) -> None:
        pending = [value]
        while pending:
            value = pending.pop()
            if isinstance(value, int | float | str | None) or id(value) in self._seen:
                continue
            self._seen[id(value)] = value
            if isinstance(value, FunctionType):
                pending += self._record_function(value)
            elif isinstance(value, MutableMapping | MappingProxyType):
                self._copies[id(value)] = copy = dict(value)
                pending += copy.values()
            elif isinstance(value, list | set | tuple):
                self._copies[id(value)] = set(value) if isinstance(value, set) else tuple(value)
                pending += value
            elif depth < _ATTRIBUTE_DEPTH and not _is_fixed(value):
                self._owners.append((value, depth))

    def _record_function(self, function: FunctionType) -> list[Any]:
        """Returns the values that it refers to."""
        if _is_fixed(function):
            return []
        code, values = function.__code__, []
        if code.co_filename not in self._lines:
            linecache.checkcache(code.co_filename)
            lines = linecache.getlines(code.co_filename, function.__globals__)
            self._lines[code.co_filename] = lines
        global_names, attribute_names = _names_in(code)
        self._attribute_names |= attribute_names
        siblings, enclosing = self._enclosing
        for name in (*code.co_freevars, *global_names):
            variable = _Variable(function, name)
            if variable.key in self._variables:
                values.append(self._variables[variable.key])
                continue
            value = variable.read()
            if name in code.co_freevars and code in siblings:
                value = enclosing.get(name, value)
            if self._is_defined_below(variable, value):
                self._late.append((variable, value))
            elif value is not _UNSET or hasattr(builtins, name):
                self._variables[variable.key] = value
                values.append(value)
            else:
                self._late.append((variable, value))
        return [*values, *(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()]

    def _is_defined_below(self, variable: _Variable, value: Any) -> bool:
        """Whether the only `def` of this name follows the function that uses it.

        What the name holds now is then left over from an earlier run of the same cell or loop.
        """
        function, name = variable
        is_leftover = (
            isinstance(value, FunctionType)
            and value.__name__ == name
            and value.__globals__ is function.__globals__
        )
        if not is_leftover and value is not _UNSET:
            return False
        file = function.__code__.co_filename
        first = _first_definitions(file, self._lines[file]).get(name, 0)
        return first > function.__code__.co_firstlineno

    def _record_surroundings(self, rule: FunctionType) -> None:
        """A helper that does not exist yet may read any of the data around the rule."""
        late = {variable.name for variable, _ in self._late}
        for name, value in list(rule.__globals__.items()):
            if not callable(value) and not name.startswith("__") and name not in late:
                self._variables.setdefault((id(rule.__globals__), name), value)
                self._record(value)
        frame = inspect.currentframe()
        while frame and not any(each is rule.__code__ for each in frame.f_code.co_consts):
            frame = frame.f_back
        if frame and frame.f_code.co_cellvars:
            shared = frame.f_code.co_cellvars
            data = {n: v for n, v in frame.f_locals.items() if n in shared and not callable(v)}
            self._enclosing = (frame.f_code.co_consts, data)
            self._record(data)

    def _record_attributes(self) -> None:
        count = None
        while count != (count := (len(self._owners), len(self._attribute_names))):
            for owner, depth in list(self._owners):
                for name in list(self._attribute_names):
                    if (id(owner), name) not in self._attributes:
                        value = _UNSET
                        with suppress(Exception):  # If the rule does read it, it is reported then.
                            value = getattr(owner, name)
                        self._attributes[id(owner), name] = value
                        self._record(value, depth + 1)


@contextmanager
def seeing(snapshot: Snapshot | None) -> Iterator[None]:
    """None is for built-in rules, whose surroundings never change."""
    token = _current.set(snapshot)
    try:
        yield
    finally:
        _current.reset(token)


class _OuterNames(Mapping[str, Any]):
    def __init__(self, function: FunctionType) -> None:
        self._function = function

    def __getitem__(self, name: str) -> Any:
        variable, snapshot = _Variable(self._function, name), _current.get()
        recorded = snapshot._variables if snapshot else {}
        if (value := recorded.get(variable.key, variable.read())) is _UNSET:
            raise KeyError(name)
        return value

    def __iter__(self) -> Iterator[str]:
        return iter({*self._function.__code__.co_freevars, *self._function.__globals__})

    def __len__(self) -> int:
        return len([*self])


def visible_names(function: FunctionType) -> Mapping[str, Any]:
    """The outer variables of a function, for the rule that is being compiled."""
    return ChainMap(_OuterNames(function), vars(builtins))  # pyright: ignore[reportArgumentType]


def contents_of(value: Any) -> Any:
    """A list, a dictionary or a set as it was. Anything else is returned as it is."""
    snapshot = _current.get()
    return snapshot._copies.get(id(value), value) if snapshot else value


def attribute_of(owner: Any, name: str) -> Any:
    """As `getattr`."""
    snapshot = _current.get()
    value = snapshot._attributes.get((id(owner), name), _UNSET) if snapshot else _UNSET
    return getattr(owner, name) if value is _UNSET else value


def lines_of(file: str) -> list[str]:
    """The text that ran, though the file may have been edited since."""
    snapshot = _current.get()
    return (snapshot and snapshot._lines.get(file)) or linecache.getlines(file)


def _is_fixed(value: Any) -> bool:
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
