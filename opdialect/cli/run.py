"""`opdialect run`: one function of a program, on arrays from files."""

import inspect
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator, Sequence
from contextlib import suppress
from io import BytesIO
from pathlib import Path
from traceback import extract_tb
from typing import Any
from zipfile import BadZipFile, is_zipfile

import numpy as np
from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Attribute

from opdialect.api.contexts import new_context
from opdialect.api.output import indirect_inputs, write_output
from opdialect.api.pipeline import read
from opdialect.api.programs import ENGINES, Program
from opdialect.cli.failures import show
from opdialect.diagnostics import Report, error_at
from opdialect.model.dtypes import DTYPES
from opdialect.model.errors import OperatorError, UsageError, choose, counted, suggest
from opdialect.model.onnx import name_from
from opdialect.operators.operations import top_level
from opdialect.operators.tensor_types import dtype_of
from opdialect.runtime.numpy.dtypes import numpy_dtype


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
        "--engine",
        choices=ENGINES,
        default="numpy",
        help="what runs the program: its operators' stubs, or code that IREE compiles",
    )
    parser.add_argument(
        "-o",
        "--output",
        metavar="FILE",
        help="a .npz file for the results, or a .npy file for one; without it they are printed",
    )


def run(arguments: Namespace) -> int:
    context, report = new_context(), Report()
    module = read(*arguments.files, context=context, report=report)
    program = Program(module, context, arguments.engine)
    show(report.diagnostics)
    name = _function_name(program, arguments.function, arguments.files[-1])
    function = choose("function", name, program)
    parameters = [*inspect.signature(function).parameters]
    inputs = _bind(parameters, _model_names(_function_op(module, name)), arguments.input)
    try:
        with np.errstate(all="ignore"):
            returned = function(*inputs)
    except OperatorError as error:
        if location := program.locate(error):
            raise error_at(location, str(error).removeprefix(f"{location}: ")) from None
        raise
    except RecursionError as error:
        raise error_at(program.locate(error), "the program's calls nest too deeply") from None
    except Exception as error:
        *_, last = extract_tb(error.__traceback__)
        failure = f"{type(error).__name__} at {last.filename}:{last.lineno}: {error}"
        raise error_at(program.locate(error), f"a kernel raised {failure}") from None
    results = _as_arrays(returned, _function_op(module, name).function_type.outputs.data)
    if arguments.output:
        saved, kept = _saved(results, arguments.output), _inputs_to_keep(arguments)
        write_output(saved, arguments.output, kept)
    else:
        for position, result in enumerate(results):
            print(f"out{position}: {result.dtype}{list(result.shape)}\n{result!s}")
    return 0


def _function_name(program: Program, name: str | None, file: str) -> str:
    if not program:
        raise OperatorError(f"'{file}' has no function to run")
    if name is None and len(program) > 1 and "main" not in program:
        raise UsageError(f"choose a function with --function: {', '.join(program)}")
    return name or ("main" if "main" in program else next(iter(program)))


def _function_op(module: ModuleOp, name: str) -> func.FuncOp:
    functions = (op for op in top_level(module) if isinstance(op, func.FuncOp))
    return next(op for op in functions if op.sym_name.data == name)


def _model_names(function: func.FuncOp) -> list[str]:
    """A model's inputs may have names that no parameter can have, such as `input.1`."""
    return [name_from(argument.name_hint or "") for argument in function.args]


def _as_arrays(returned: Any, types: Sequence[Attribute]) -> list[np.ndarray]:
    """A scalar is returned as a Python number, so only its declared type tells its dtype."""
    results = [returned] if len(types) == 1 else returned or ()
    dtypes = (numpy_dtype(name) if name in DTYPES else None for name in map(dtype_of, types))
    return [np.asarray(result, dtype) for result, dtype in zip(results, dtypes, strict=True)]


def _inputs_to_keep(arguments: Namespace) -> Iterator[str]:
    """A file of arrays may be replaced by another in its format, as in a step of training."""
    yield from arguments.files
    yield from indirect_inputs()
    for text in arguments.input:
        _, path = _name_and_value(text)
        if is_zipfile(path) == _is_npy(arguments.output):
            yield path


def _name_and_value(text: str) -> tuple[str | None, str]:
    name, equals, value = text.partition("=")
    is_named = equals and (name.isidentifier() or Path(value).is_file()) and not Path(text).exists()
    return (name, value) if is_named else (None, text)


def _bind(parameters: Sequence[str], aliases: Sequence[str], inputs: Sequence[str]) -> list[Any]:
    """Named inputs come first, and the others fill the remaining parameters in order."""
    named: list[tuple[str, Any]] = []
    unnamed: list[Any] = []
    for text in inputs:
        name, value = _name_and_value(text)
        loaded = _load(value)
        if isinstance(loaded, dict):
            named += [item for item in loaded.items() if not item[0].startswith("arr_")]
            unnamed += [array for key, array in loaded.items() if key.startswith("arr_")]
        elif name:
            named.append((name, loaded))
        else:
            unnamed.append(loaded)
    bound: dict[str, Any] = {}
    for name, value in named:
        if name in aliases:
            name = parameters[aliases.index(name)]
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


def _is_npy(path: str) -> bool:
    return Path(path).suffix.lower() == ".npy"


def _saved(results: Sequence[np.ndarray], path: str) -> bytes:
    stream = BytesIO()
    if not _is_npy(path):
        named: dict[str, Any] = {f"out{at}": result for at, result in enumerate(results)}
        np.savez(stream, **named)
    elif len(results) == 1:
        np.save(stream, results[0])
    else:
        raise UsageError(f"a .npy file holds one array, but there are {len(results)}; use .npz")
    return stream.getvalue()
