import copy
import pickle

import numpy as np
import pytest
from xdsl.context import Context
from xdsl.dialects import arith, builtin, func
from xdsl.parser import Parser

import opdialect
from opdialect.dialects.constants import dense_of


def returning(constant, type, name="f"):
    return (
        f"func.func @{name}() -> {type} {{\n"
        f"  %0 = arith.constant {constant} : {type}\n"
        f"  return %0 : {type}\n}}\n"
    )


def reprinted(module):
    return opdialect.parse(opdialect.emit(module, "mlir"))


def value(text):
    """What the function returns, both as it is read and once it has been printed."""
    module = opdialect.parse(text)
    first, second = (opdialect.Program(each)["f"]() for each in (module, reprinted(module)))
    assert first.tobytes() == second.tobytes()
    return first


@pytest.mark.parametrize("count", [2, 7, 8, 9, 16, 100, 101, 1001])
def test_bools_in_hex_have_a_bit_or_a_byte_each(count):
    mask = np.random.default_rng(count).random(count) < 0.5
    mask[:2] = True, False
    packed = np.packbits(mask, bitorder="little")
    for raw in (packed, mask, -mask.view("int8")):
        text = returning(f'dense<"0x{raw.tobytes().hex()}">', f"tensor<{count}xi1>")
        np.testing.assert_array_equal(value(text), mask, strict=True)
        assert '"0x' not in str(opdialect.parse(text))


@pytest.mark.parametrize(
    ("constant", "type", "expected"),
    [
        ('dense<"0x01">', "3xi1", [True, False, False]),
        ('dense<"0x01">', "1xi1", [True]),
        ('dense<"0x01">', "9xi1", [True] * 9),
        ('dense<"0xFF">', "20xi1", [True] * 20),
        ('dense<"0x00">', "20xi1", [False] * 20),
        ("dense<[(0x4B800000,-0.5)]>", "1xcomplex<f32>", [2**24 - 0.5j]),
        ("dense<(0x4B800000,0xFF800000)>", "2xcomplex<f32>", [complex(2**24, -np.inf)] * 2),
        ("dense<(1.0,0x7FF0000000000000)>", "complex<f64>", complex(1, np.inf)),
        ("dense<[1.0e10, 2.0]>", "2xf16", [np.inf, 2]),
        ("sparse<[[0, 1], [1, 2]], [1.5, 5.0]>", "2x3xf32", [[0, 1.5, 0], [0, 0, 5]]),
        ("sparse<1, 7>", "2x2xi8", [[0, 0], [0, 7]]),
        ("sparse<[2, 0], true>", "3xi1", [True, False, True]),
        ('sparse<[[1], [1]], "0x0304">', "2xui8", [0, 3]),
        ("sparse<>", "2xf64", [0, 0]),
    ],
)
def test_values(constant, type, expected):
    assert value(returning(constant, f"tensor<{type}>")).tolist() == expected


def with_resource(array, type, name="f", key="w"):
    blob = f"0x10000000{array.tobytes().hex()}"
    section = f'{{-# dialect_resources: {{ builtin: {{ {key}: "{blob}" }} }} #-}}\n'
    return returning(f"dense_resource<{key}>", f"tensor<{type}>", name) + section


@pytest.mark.parametrize(
    ("dtype", "element"),
    [("bool", "i1"), ("float16", "f16"), ("int64", "i64"), ("complex64", "complex<f32>")],
)
@pytest.mark.parametrize("count", [0, 3, 40])
def test_a_resource_runs(dtype, element, count):
    array = (np.arange(count) % 3).astype(dtype)
    text = with_resource(array, f"{count}x{element}", key='"layer 1/weight"')
    np.testing.assert_array_equal(value(text), array, strict=True)


def test_a_resource_goes_with_its_attribute():
    modules = [opdialect.parse(with_resource(np.int8([n, 0]), "2xi8")) for n in range(3)]
    for n, module in enumerate(modules):
        copies = module.clone(), copy.deepcopy(module), pickle.loads(pickle.dumps(module))
        for each in (*copies, opdialect.parse(str(module))):
            assert opdialect.Program(each)["f"]().tolist() == [n, 0]
        (constant,) = (op.value for op in module.walk() if isinstance(op, arith.ConstantOp))
        for copied in (copy.deepcopy(constant), pickle.loads(pickle.dumps(constant))):
            assert copied == constant and dense_of(copied).get_values() == (n, 0)


def test_inputs_may_use_one_key_for_different_bytes(tmp_path):
    inputs = {"a": ("w", 1), "b": ("w", 2), "c": ("w_1", 3), "d": ("w", 1)}
    for name, (key, number) in inputs.items():
        (tmp_path / name).write_text(with_resource(np.int8([number]), "1xi8", name, key))
    module = opdialect.read(*(tmp_path / name for name in inputs))
    assert opdialect.emit(module, "mlir").count('"0x10000000') == 3
    for each in (module, reprinted(module)):
        program = opdialect.Program(each)
        assert [program[name]().item() for name in inputs] == [1, 2, 3, 1]


def test_constants_with_one_key_are_equal_only_if_their_bytes_are():
    first, second, third = (
        next(iter(opdialect.parse(with_resource(np.int8([n]), "1xi8")).ops)).body.block.first_op
        for n in (1, 2, 1)
    )
    assert first.value != second.value and first.value == third.value


def test_a_resource_that_xdsl_has_read_runs():
    context = Context()
    for dialect in (builtin.Builtin, arith.Arith, func.Func):
        context.load_dialect(dialect)
    text = with_resource(np.int8([4, 5]), "2xi8", key="read_by_xdsl")
    module = Parser(context, text).parse_module()
    for each in (module, reprinted(module)):
        assert opdialect.Program(each)["f"]().tolist() == [4, 5]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (returning("dense_resource<w>", "tensor<1xi8>"), "the resource 'w' has no bytes"),
        (with_resource(np.int8([1, 2]), "1xf32"), "has 2 bytes, but tensor<1xf32> takes 4"),
        (with_resource(np.int8([1, 2]), "?xi8"), "needs a static shape"),
    ],
)
def test_a_resource_that_cannot_run_is_refused_at_its_line(text, message):
    opdialect.parse(with_resource(np.int8([1]), "1xi8"))  # Another file's `w` is no stand-in.
    with pytest.raises(opdialect.DiagnosticError, match=f":2:3: error: .*{message}"):
        opdialect.Program(opdialect.parse(text))
