"""Text goes from mlir-opt through us and back, and comes out as it went in."""

import os
import random
import subprocess
from pathlib import Path

import pytest

import opdialect
from opdialect.backends import mlir
from opdialect.operators.irdl.constraints import BUILTIN_BASES


def mlir_opt(text, *flags):
    command = [os.environ["MLIR_OPT"], "--allow-unregistered-dialect", *flags]
    done = subprocess.run(command, input=text, capture_output=True, text=True, timeout=60)
    assert done.returncode == 0, done.stderr[:2000]
    return done.stdout


def assert_round_trip(text):
    expected = mlir_opt(text)
    for flags in ([], ["--mlir-print-op-generic"], ["--mlir-print-debuginfo"]):
        context = opdialect.new_context(allow_unregistered=True)
        module = opdialect.parse(mlir_opt(text, *flags), context)
        for generic in (False, True):
            assert mlir_opt(mlir.emit(context, module, generic)) == expected


INTEGERS = {"i1": 1, "ui1": 1, "i4": 4, "i8": 8, "i12": 12, "i24": 24, "ui40": 40, "i64": 64}
FLOATS = {"f4E2M1FN": 4, "f8E4M3FN": 8, "f8E5M2": 8, "bf16": 16, "f16": 16, "tf32": 19, "f64": 64}


@pytest.mark.parametrize("type", [*INTEGERS, *FLOATS, "complex<f32>", "complex<i24>"])
def test_constants_keep_every_bit(type):
    draw = random.Random(type)

    def element():
        if type.startswith("complex"):
            bits = 32 if "f32" in type else 24
            return f"({draw.getrandbits(bits):#x},{draw.getrandbits(bits):#x})"
        return f"{draw.getrandbits((INTEGERS | FLOATS)[type]):#x}"

    lines = []
    for count in (1, 8, 9, 100, 101, 260):
        for listed in (element(), f"[{', '.join(element() for _ in range(count))}]"):
            lines.append(f'"a.b"() {{c = dense<{listed}> : tensor<{count}x{type}>}} : () -> ()')
    assert_round_trip("\n".join(lines))


def test_resources_and_locations():
    assert_round_trip("""
    func.func @f(%x: i32 loc("a.py":1)) attributes {no_inline} {
      %0 = arith.constant dense_resource<"a b"> : tensor<2xi8> loc("a.py":1:2 to 3:4)
      %1 = arith.constant dense_resource<c> : tensor<1xi1> loc(fused<"m">["a.py":1:2 to :4, "n"])
      %2 = arith.trunci %x : i32 to i8 loc(callsite("f"("a.py":5) at "b.py":6:7))
      return
    }
    {-# dialect_resources: {builtin: {"a b": "0x400000000102", c: "0x0100000001"}} #-}
    """)


def test_irdl():
    bases = "\n".join(f'%b{at} = irdl.base "{base}"' for at, base in enumerate(BUILTIN_BASES))
    assert_round_trip(f"""
    irdl.dialect @d attributes {{a = 1}} {{
      irdl.operation @op {{
        {bases}
        %0 = irdl.any {{b}}
        %1 = irdl.region(%0) with size 2
        irdl.operands(x: optional %0)
        irdl.attributes {{"k" = %0}}
        irdl.regions(body: %1)
      }}
    }}""")


def test_exported_irdl_loads_or_is_refused(tmp_path):
    """Random choices among constraints: we refuse just those that mlir-opt does."""
    draw, path, verdicts = random.Random(0), tmp_path / "d.mlir", set()
    for _ in range(40):
        lines = ["irdl.any", "irdl.is i8", "irdl.is f32", "irdl.base @d::@t"]
        lines += ["irdl.parametric @d::@t<>", "irdl.parametric @d::@u<>"]
        for _ in range(3):
            members = ", ".join(f"%{draw.randrange(len(lines))}" for _ in range(2))
            lines.append(f"irdl.{draw.choice(['any_of', 'all_of'])}({members})")
        body = "\n".join(f"%{at} = {line}" for at, line in enumerate(lines))
        text = f"irdl.dialect @d {{ irdl.type @t irdl.type @u irdl.operation @op {{ {body} }} }}"
        module = opdialect.parse(text)
        try:
            text, is_exported = opdialect.emit(module, "irdl"), True
        except opdialect.DiagnosticError:
            is_exported = False
        path.write_text(text)
        command = [os.environ["MLIR_OPT"], f"--irdl-file={path}"]
        loads = subprocess.run(command, input=b"", capture_output=True).returncode == 0
        assert loads == is_exported, text
        verdicts.add(loads)
    assert verdicts == {False, True}


def test_bytecode_is_named(tmp_path):
    mlir_opt("module {}", "--emit-bytecode", "-o", tmp_path / "m.mlirbc")
    with pytest.raises(opdialect.DiagnosticError, match="1:1: error: this is MLIR bytecode"):
        opdialect.read(tmp_path / "m.mlirbc")


EXAMPLES = Path(__file__).parents[3] / "docs" / "examples"
STORED = Path(__file__).parents[2] / "stored" / "a91445b"


def plain_text(module, context):
    """Without what mlir-opt changes: the names of values, and the order of attributes."""
    module = module.clone(clone_name_hints=False)
    for op in module.walk():
        op.attributes = dict(sorted(op.attributes.items()))
        op.properties = dict(sorted(op.properties.items()))
    return mlir.emit(context, module, generic=True)


@pytest.mark.parametrize(
    ("source", "passes"),
    [
        ("ms", "lower-pyboost"),
        (EXAMPLES / "attention.mlir", "lower-shape-calc,differentiate,lower-pyboost"),
        (EXAMPLES / "composite.py", "lower-pyboost"),
        *((path, "infer-shapes") for path in sorted(STORED.glob("*.mlir"))),
    ],
    ids=lambda each: getattr(each, "name", each),
)
def test_our_modules_pass_through_mlir_opt(source, passes):
    context = opdialect.new_context()
    module = opdialect.read(source, context=context)
    opdialect.run_passes(module, passes, context)
    other = opdialect.new_context()
    returned = opdialect.parse(mlir_opt(mlir.emit(context, module, generic=True)), other)
    is_same = plain_text(returned, other) == plain_text(module, context)
    assert is_same  # pytest takes minutes to compare long texts.
