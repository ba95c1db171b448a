"""The commands' steps as a library, and the table of subcommands."""

import gc
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from xdsl.context import Context

import opdialect
from opdialect.cli import opt
from opdialect.cli.main import main

PROGRAM = """
func.func @f(%x: TYPE) {
  %0 = "ms.relu"(%x) : (TYPE) -> TYPE
  return
}
"""


def lowered(rows):
    context = opdialect.new_context()
    module = opdialect.parse(PROGRAM.replace("TYPE", f"tensor<{rows}x3xf32>"), context)
    opdialect.run_passes(module, "lower-pyboost", context, verify_each=True)
    return opdialect.emit(module, "mlir", context)


def test_threads_agree_and_leave_the_interpreter_alone():
    def state():
        return gc.isenabled(), gc.get_threshold(), sys.getrecursionlimit()

    before = state()
    with ThreadPoolExecutor(4) as pool:
        together = [*pool.map(lowered, range(1, 9))]
    assert together == [*map(lowered, range(1, 9))]
    assert "tensor<8x3xf32>" in together[-1] and "pyboost.call" in together[-1]
    assert state() == before


def test_a_later_source_uses_an_earlier_one(tmp_path):
    (definitions := tmp_path / "d.mlir").write_text("irdl.dialect @d { irdl.operation @o }")
    (program := tmp_path / "p.mlir").write_text('"d.o"() : () -> ()')
    module = opdialect.read(definitions, definitions, program)
    assert [op.name for op in module.ops] == ["irdl.dialect", "d.o"]
    with pytest.raises(opdialect.DiagnosticError, match="no earlier input defines the dialect"):
        opdialect.read(program, definitions)


@pytest.mark.parametrize("argv", [[], ["frobnicate"]])
def test_a_wrong_subcommand_exits_with_2(argv, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(argv)
    assert "opdialect: error:" in capsys.readouterr().err


@pytest.mark.parametrize("make_context", [Context, opdialect.new_context])
@pytest.mark.parametrize("name", ["ms", "my"])
def test_the_steps_take_any_context_with_a_dialect_loaded(make_context, name):
    @opdialect.Dialect(name).operator
    def relu(x: opdialect.Tensor) -> opdialect.Tensor:
        return opdialect.Tensor([7], x.dtype)

    context = make_context()
    context.load_dialect(relu.library.dialect)
    text = PROGRAM.replace("TYPE", "tensor<*xf32>").replace("ms.", f"{name}.")
    module = opdialect.parse(text, context)
    opdialect.run_passes(module, "infer-shapes,lower-pyboost", context, verify_each=True)
    opdialect.verify(module, context)
    assert "-> tensor<7xf32>" in opdialect.emit(module, "mlir", context)


def test_without_a_context_the_steps_know_what_the_module_defines():
    module = opdialect.parse('module { irdl.dialect @d { irdl.operation @o } } "d.o"() : () -> ()')
    opdialect.run_passes(module, "lower-pyboost", verify_each=True)
    opdialect.verify(module)
    assert '"op": "o"' in opdialect.emit(module, "json")


def test_a_pipeline_may_be_written_as_for_mlir_opt():
    module = opdialect.parse(PROGRAM.replace("TYPE", "tensor<f32>"))
    opdialect.run_passes(module, "builtin.module(infer-shapes, dce)")
    assert "ms.relu" not in str(module)


def test_only_the_command_takes_standard_output_from_a_python_source(tmp_path, capsys):
    path = tmp_path / "chatty.py"
    path.write_text(
        "from opdialect import Dialect, Tensor\nmy = Dialect('my')\nprint('hello')\n"
        "@my.operator\ndef same(x: Tensor) -> Tensor: ...\n"
    )
    opdialect.read(path)
    assert capsys.readouterr() == ("hello\n", "")
    assert opt.run([str(path)]) == 0
    printed = capsys.readouterr()
    assert printed.err == "hello\n" and "hello" not in printed.out


def test_the_text_of_a_module_read_from_several_sources_keeps_its_resources(tmp_path):
    (tmp_path / "ops.py").write_text(
        "from opdialect import *\nmy = Dialect('beside')\n"
        "@my.operator\ndef same(x: Tensor) -> Tensor:\n    return x\n"
    )
    (tmp_path / "p.mlir").write_text("""
    func.func @f() -> tensor<2xi8> {
      %0 = arith.constant dense_resource<beside_weights> : tensor<2xi8>
      return %0 : tensor<2xi8>
    }
    {-# dialect_resources: {builtin: {beside_weights: "0x010000000507"}} #-}""")
    assert '"0x010000000507"' in str(opdialect.read(tmp_path / "ops.py", tmp_path / "p.mlir"))
