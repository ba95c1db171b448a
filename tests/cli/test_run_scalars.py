import numpy as np
import pytest

from opdialect.cli.main import main


@pytest.mark.parametrize(
    ("type", "given", "printed"),
    [
        ("f32", "-1e-3", "float32[]\n-0.001"),
        ("f32", "-inf", "float32[]\n-inf"),
        ("f64", "-2.5E+2", "float64[]\n-250.0"),
        ("f16", "-.1", "float16[]\n-0.1"),
        ("bf16", "3", "bfloat16[]\n3"),
        ("i8", "-128", "int8[]\n-128"),
        ("index", "7", "int64[]\n7"),
        ("i1", "true", "bool[]\nTrue"),
    ],
)
def test_a_scalar_keeps_its_sign_and_its_type(type, given, printed, tmp_path, capsys):
    program, saved = tmp_path / "p.mlir", tmp_path / "out.npy"
    program.write_text(f"func.func @f(%x: {type}) -> {type} {{ return %x : {type} }}")
    assert main(["run", str(program), "--input", given]) == 0
    assert capsys.readouterr().out == f"out0: {printed}\n"
    assert main(["run", str(program), "-i", given, "-o", str(saved)]) == 0
    assert np.load(saved).itemsize == np.dtype(printed.partition("[")[0]).itemsize
