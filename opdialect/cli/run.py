"""`opdialect run`: one function of a program, on arrays from files."""

import inspect
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Sequence
from contextlib import suppress
from io import BytesIO
from pathlib import Path
from traceback import extract_tb
from typing import Any, get_origin
from zipfile import BadZipFile

import numpy as np

from opdialect.api.output import write_output
from opdialect.api.pipeline import new_context, read
from opdialect.api.programs import Program
from opdialect.cli.failures import show
from opdialect.core.errors import OperatorError, UsageError, choose, counted, suggest
from opdialect.diagnostics import Report, error_at
from opdialect.runtime.dtypes import numpy_dtype


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "files",
        nargs="+",
        metavar="FILE",
        help="the program, after any sources that define its operators and their kernels",
    )
    parser.add_argument(
        "-i",
        "--input",
        action="extend",
        nargs="+",
        default=[],
        metavar="[NAME=]VALUE",
        help="an argument: a .npy file or a number; a .npz file gives several, by name",
    )
    parser.add_argument(
        "--function", metavar="NAME", help="needed if there are several but no main"
    )
    parser.add_argument(
        "-o",
        "--output",
        metavar="FILE",
        help="a .npz file for the results, or a .npy file for one; without it they are printed",
    )


def run(arguments: Namespace) -> int:
    context, report = new_context(), Report()
    program = Program(read(*arguments.files, context=context, report=report), context)
    show(report.diagnostics)
    function = _function(program, arguments.function, arguments.files[-1])
    signature = inspect.signature(function)
    inputs = _bind([*signature.parameters], arguments.input)
    try:
        with np.errstate(all="ignore"):
            returned = function(*inputs)
    except OperatorError as error:
        if location := program.locate(error):
            raise error_at(location, str(error)) from None
        raise
    except RecursionError as error:
        raise error_at(program.locate(error), "the program's calls nest too deeply") from None
    except Exception as error:
        *_, last = extract_tb(error.__traceback__)
        failure = f"{type(error).__name__} at {last.filename}:{last.lineno}: {error}"
        raise error_at(program.locate(error), f"a kernel raised {failure}") from None
    # The annotation tells several results from one that is a list of ints.
    is_one = get_origin(signature.return_annotation) is not tuple and returned is not None
    results = [*map(np.asarray, [returned] if is_one else returned or ())]
    if arguments.output:
        write_output(_saved(results, arguments.output), arguments.output)
    else:
        for position, result in enumerate(results):
            print(f"out{position}: {result.dtype}{list(result.shape)}\n{result}")
    return 0


def _function(program: Program, name: str | None, file: str) -> Callable[..., Any]:
    if not program:
        raise OperatorError(f"'{file}' has no function to run")
    if name is None and len(program) > 1 and "main" not in program:
        raise UsageError(f"choose a function with --function: {', '.join(program)}")
    return choose(
        "function", name or ("main" if "main" in program else next(iter(program))), program
    )


def _bind(parameters: Sequence[str], inputs: Sequence[str]) -> list[Any]:
    """Named inputs come first, and the others fill the remaining parameters in order."""
    named: list[tuple[str, Any]] = []
    unnamed: list[Any] = []
    for text in inputs:
        name, equals, rest = text.partition("=")
        is_named = equals and name.isidentifier() and not Path(text).exists()
        loaded = _load(rest if is_named else text)
        if isinstance(loaded, dict):
            named += [item for item in loaded.items() if not item[0].startswith("arr_")]
            unnamed += [array for key, array in loaded.items() if key.startswith("arr_")]
        elif is_named:
            named.append((name, loaded))
        else:
            unnamed.append(loaded)
    bound: dict[str, Any] = {}
    for name, value in named:
        if name not in parameters:
            raise UsageError(f"the function has no argument '{name}'{suggest(name, parameters)}")
        if name in bound:
            raise UsageError(f"the argument '{name}' is given twice")
        bound[name] = value
    remaining = [name for name in parameters if name not in bound]
    if len(unnamed) != len(remaining):
        missing = "".join(f"; '{name}' is missing" for name in remaining[len(unnamed) :][:1])
        expected, given = counted(len(parameters), "input"), len(bound) + len(unnamed)
        raise UsageError(f"the function takes {expected}, got {given}{missing}")
    bound.update(zip(remaining, unnamed, strict=True))
    return [bound[name] for name in parameters]


def _load(text: str) -> Any:
    if not Path(text).exists():
        for parse in (int, float, {"true": True, "false": False}.__getitem__):
            with suppress(ValueError, KeyError):
                return parse(text)
    try:
        loaded = np.load(text, allow_pickle=False)
        if isinstance(loaded, np.ndarray):
            return _typed(loaded)
        with loaded:
            return {name: _typed(np.asarray(array)) for name, array in loaded.items()}
    except (ValueError, EOFError, BadZipFile):
        raise OperatorError(f"'{text}' is no .npy or .npz file of numbers") from None


def _typed(array: np.ndarray) -> np.ndarray:
    """NumPy saves bfloat16 as two bytes of no type."""
    return array.view(numpy_dtype("bfloat16")) if array.dtype == "V2" else array


def _saved(results: Sequence[np.ndarray], path: str) -> bytes:
    stream = BytesIO()
    if Path(path).suffix.lower() != ".npy":
        named: dict[str, Any] = {f"out{at}": result for at, result in enumerate(results)}
        np.savez(stream, **named)
    elif len(results) == 1:
        np.save(stream, results[0])
    else:
        raise UsageError(f"a .npy file holds one array, but there are {len(results)}; use .npz")
    return stream.getvalue()
