import builtins
import inspect
import math
import subprocess
import sys
import tomllib
from pathlib import Path
from typing import get_type_hints

import numpy as np
import pytest

import opdialect
from opdialect import Library, OperatorError
from opdialect.model.definition import Argument, Definition, Result
from opdialect.model.kinds import Kind
from opdialect.operators.operator import Schema
from opdialect.runtime import register_kernel

X = np.ones(2, "float32")


def imported(module):
    namespace = {}
    exec(opdialect.emit(module, "python", opdialect.new_context()), namespace)
    return namespace


def echoing(name, *arguments, **fields):
    """The written module of one operator, and the list that receives its kernel's arguments."""
    definition = Definition("odd", name, arguments, (Result("y"),), **fields)
    library, seen = Library("odd", [Schema(definition)]), []
    library[name].kernel(lambda *values: seen.extend(values) or X)
    return imported(library.module()), seen


def test_awkward_names_keep_their_values():
    names = ["from", "from_", "lambda", "self", "np", "type", "int", "arguments", "out", "error"]
    names += ["kernel", "OperatorError", "ndarray", "__debug__", "None", "a-b", "2d", "ﬁ", "fi"]
    module, seen = echoing("class", *(Argument(name, Kind.INT) for name in names))
    stub = module["class_"]
    stub(**{name: np.int64(position) for position, name in enumerate(names)})
    assert seen == [*range(len(names))]
    assert [*inspect.signature(stub).parameters][:3] == ["from__", "from_", "lambda_"]
    with pytest.raises(OperatorError, match="class: 'from' must be an int"):
        stub("one", *range(1, len(names)))


def test_awkward_defaults_and_docs_read_back():
    defaults = ['a", b\\', "line\nbreak", "é\u2028\0", -math.inf, -(2**63), (1.5, math.inf)]
    kinds = [Kind.STRING] * 3 + [Kind.FLOAT, Kind.INT, Kind.FLOAT]
    names = ["a", "b", "c", "float", "e", "f"]
    arguments = [
        Argument(name, kind, depth=int(isinstance(default, tuple)), default=default)
        for name, kind, default in zip(names, kinds, defaults, strict=True)
    ]
    doc = 'Ends \\N{in} """quotes""" \r\0 é\n\nand more\\ "'
    module, seen = echoing("f", *arguments, doc=doc)
    module["f"]()
    assert seen == defaults
    assert inspect.getdoc(module["f"]) == doc


def test_a_required_argument_may_follow_a_default():
    module, seen = echoing("f", Argument("a", Kind.INT, default=1), Argument("b", Kind.ANY))
    module["f"](b=2), module["f"](3, 4)
    assert seen == [1, 2, 3, 4]
    with pytest.raises(OperatorError, match="f: missing argument 'b'"):
        module["f"](3)


def test_operators_may_be_named_as_builtins_and_as_the_modules_own_names():
    names = [name for name in dir(builtins) if name.islower() and name.isalpha()]
    names += ["arrays", "dispatcher", "functional", "ndarray", "checked", "autograd"]
    arguments = (Argument("x"), Argument("axes", Kind.INT, depth=1, default=(0,)))
    definitions = [Definition("shadows", name, arguments, (Result("y"),)) for name in names]
    library = Library("shadows", map(Schema, definitions))

    @library["max"].rule
    def _(x, axes):
        return opdialect.Tensor([max(len(x.shape), sum(axes)) for _ in range(2)], x.dtype)

    library["max"].kernel(lambda x, axes: x.max().reshape(1, 1))
    module = imported(library.module())
    assert module["max"](X, [1]) == 1
    assert get_type_hints(module["tuple"])["x"] is np.ndarray


def test_a_written_module_finds_kernels_and_never_loads_xdsl(tmp_path):
    program = """
    func.func @f(%x: tensor<2xf32>) -> tensor<2xf32> {
      %0 = "ms.add_ext"(%x, %x) {alpha = 2} : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>
      return %0 : tensor<2xf32>
    }"""
    text = opdialect.emit(opdialect.parse(program), "python", opdialect.new_context())
    (tmp_path / "written.py").write_text(text, encoding="utf-8")
    script = (
        "import sys, numpy, written; x = numpy.ones(2, 'f');"
        "print(written.f(x), written.functional.add(x, x), {'xdsl', 'ml_dtypes'} & {*sys.modules});"
        "import ml_dtypes; half = x.astype(ml_dtypes.bfloat16);"
        "print(written.add_ext(half, half, 0.5).dtype)"
    )
    output = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)
    assert output == "[3. 3.] [2. 2.] set()\nbfloat16\n"


def test_a_plain_irdl_operation_takes_a_registered_kernel():
    module = imported(
        opdialect.parse("""
        irdl.dialect @plain {
          irdl.operation @first {
            %any = irdl.any
            irdl.operands(x: %any, y: optional %any)
            irdl.results(out: %any)
          }
        }""")
    )
    with pytest.raises(OperatorError, match="first: no kernel for device 'CPU'"):
        module["first"](X)
    register_kernel("plain.first", lambda x, y: x + 1, device="Other")
    module["dispatcher"].select("Other")
    assert module["first"](X).tolist() == [2, 2]


@pytest.mark.parametrize("version", ["0.0.9", None])
def test_a_module_of_another_version_says_that_it_must_be_generated_again(monkeypatch, version):
    text = opdialect.emit(opdialect.parse("func.func @f() { return }"), "python")
    exec(text, {})
    monkeypatch.setattr(opdialect, "__version__", version)
    with pytest.raises(ImportError, match="another version of opdialect; generate it again"):
        exec(text, {})


@pytest.mark.parametrize("start", ["from opdialect.core import checked", ""])
@pytest.mark.parametrize("options", ["built_in=True", ""])
def test_so_does_a_module_of_the_first_release(start, options):
    head = f"""{start}
from opdialect.runtime import OperatorError, arguments, arith, arrays, autograd, dtypes, programs
from opdialect.runtime.dispatch import Dispatcher

dispatcher = Dispatcher({options})"""
    with pytest.raises(ImportError, match="another version of opdialect; generate it again"):
        exec(head, {})


def test_the_stamp_is_the_projects_version():
    project = tomllib.loads((Path(__file__).parents[3] / "pyproject.toml").read_text())["project"]
    assert opdialect.__version__ == project["version"]


def test_operators_with_one_function_name_are_its_overloads():
    my = opdialect.Dialect("wrapped")

    def same(x: opdialect.Tensor) -> opdialect.Tensor: ...

    for name, function in [("a_ext", "twice"), ("b_ext", "twice"), ("c_ext", "once")]:
        my.operator(same, name=name, function_name=function)
    assert [*vars(imported(my.module())["functional"])] == ["twice", "once"]
