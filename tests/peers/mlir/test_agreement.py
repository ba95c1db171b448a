"""mlir-opt loads our IRDL, and gives the same verdict on programs."""

import os
import random
import re
import subprocess
from pathlib import Path

import pytest

import opdialect

REFERENCE = Path(os.environ["OPDIALECT_REFERENCE"])
YAML = REFERENCE / "mindspore" / "ops-2.5.0"


def refused_by_mlir_opt(definitions, chunks, tmp_path):
    """The positions of the chunks that have an error. Each is a module of one file."""
    program = tmp_path / "program.mlir"
    program.write_text("\n".join(f"module {{\n{chunk}\n}}" for chunk in chunks))
    command = [os.environ["MLIR_OPT"], f"--irdl-file={definitions}", program]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert done.returncode in (0, 1) and definitions.name not in done.stderr, done.stderr[:2000]
    lines = program.read_text().splitlines()
    culprits = re.findall(r"program\.mlir:(\d+):\d+: error:", done.stderr)
    return {lines[: int(line)].count("module {") - 1 for line in culprits}


def refused_by_us(definitions, chunks):
    context, refused = opdialect.new_context(), set()
    opdialect.read(definitions, context=context)
    for position, chunk in enumerate(chunks):
        try:
            opdialect.parse(chunk, context)
        except opdialect.DiagnosticError:
            refused.add(position)
    return refused


def export(source, tmp_path):
    context, path = opdialect.new_context(), tmp_path / "exported.irdl.mlir"
    path.write_text(opdialect.emit(opdialect.read(source, context=context), "irdl", context))
    return path


def function(name, operands, attributes, results):
    parameters = ", ".join(f"%a{at}: {type}" for at, type in enumerate(operands))
    values = ", ".join(f"%a{at}" for at in range(len(operands)))
    listed = ", ".join(f'"{key}" = {value}' for key, value in attributes.items())
    types = f"({', '.join(operands)}) -> ({', '.join(results)})"
    return f'func.func @f({parameters}) {{\n"{name}"({values}) {{{listed}}} : {types}\nreturn\n}}'


def test_the_samples(tmp_path):
    good, bad = (
        (REFERENCE / "irdl" / f"sample.{kind}.mlir").read_text() for kind in ("good", "bad")
    )
    chunks, definitions = [good, *bad.split("// -----")], REFERENCE / "irdl" / "sample.irdl.mlir"
    assert refused_by_mlir_opt(definitions, chunks, tmp_path) == set(range(1, 7))
    assert refused_by_us(definitions, chunks) == set(range(1, 7))


TYPES = ("i32", "i64", "f32", "tensor<2xf32>", "tensor<*xf32>", "!d.box<i32>", "!d.box<f32>")
ATTRIBUTES = ("1", "true", "1.0", '"a"', '"b"', "[1]", "array<i64: 1>", "unit", "i32")


def random_operation(draw, name):
    """An `irdl.operation`, and the variadicities of its operands and results."""
    lines = ["irdl.any", "irdl.any", "irdl.any", "irdl.is i32", "irdl.is f32", "irdl.is i64"]
    lines += ["irdl.any_of(%3, %4)", 'irdl.base "!builtin.integer"', "irdl.all_of(%6, %7)"]
    lines += ['irdl.base "!builtin.tensor"', "irdl.base @d::@box", "irdl.parametric @d::@box<%0>"]
    type_count = len(lines)
    bases = ("integer", "float", "string", "array", "dense_array", "unit", "type")
    lines += [f'irdl.base "#builtin.{draw.choice(bases)}"', 'irdl.is "a"', "irdl.is true"]
    lines += [f"irdl.any_of(%{type_count + 1}, %{type_count + 2})"]
    body = [f"%{at} = {line}" for at, line in enumerate(lines)]
    kinds = {}
    for role, most in (("operands", 3), ("results", 2)):
        kinds[role] = draw.choices(("", "", "optional", "variadic"), k=draw.randrange(most + 1))
        ports = (
            f"{role}{at}: {kind} %{draw.randrange(type_count)}"
            for at, kind in enumerate(kinds[role])
        )
        body.append(f"irdl.{role}({', '.join(ports)})")
    if draw.random() < 0.4:
        body.append(f'irdl.attributes {{"k" = %{draw.choice((0, type_count, type_count + 3))}}}')
    return f"irdl.operation @{name} {{\n" + "\n".join(body) + "\n}", kinds


def random_use(draw, name, kinds):
    attributes = {"k": draw.choice(ATTRIBUTES)} if draw.random() < 0.9 else {}
    types, pool = {}, [*draw.sample(TYPES, 2), "i32"]
    for role, ports in kinds.items():
        sizes = [draw.randrange(3) if kind or draw.random() < 0.05 else 1 for kind in ports]
        types[role] = draw.choices(pool, k=sum(sizes))
        if sum(map(bool, ports)) > 1:
            attributes[f"{role[:-1]}_segment_sizes"] = f"array<i32: {', '.join(map(str, sizes))}>"
    return function(name, types["operands"], attributes, types["results"])


def test_random_plain_irdl(tmp_path):
    draw = random.Random(0)
    operations = {f"op{at}": random_operation(draw, f"op{at}") for at in range(60)}
    definitions = tmp_path / "random.irdl.mlir"
    box = "irdl.type @box {\n%0 = irdl.any\nirdl.parameters(item: %0)\n}"
    members = "\n".join([box, *(text for text, _ in operations.values())])
    definitions.write_text(f"irdl.dialect @d {{\n{members}\n}}")
    chunks = [
        random_use(draw, f"d.{name}", kinds)
        for name, (_, kinds) in operations.items()
        for _ in range(25)
    ]
    ours = refused_by_us(definitions, chunks)
    differing = ours ^ refused_by_mlir_opt(definitions, chunks, tmp_path)
    assert not [chunks[position] for position in differing]
    assert 200 < len(ours) < len(chunks) - 200


def sample_of(argument):
    scalars = {"bool": "true", "float": "1.0", "string": '"a"', "enum": '"a"'}
    one = f'"{argument.choices[0]}"' if argument.choices else scalars.get(argument.kind, "1")
    if not argument.depth:
        return one
    return "array<i64: 1>" if (argument.kind, argument.depth) == ("int", 1) else f"[{one}]"


@pytest.mark.parametrize("source", [YAML, "ms"], ids=["yaml", "ms"])
def test_exported_definitions(source, tmp_path):
    """For each operator a use, and the same with one result more or one attribute changed."""
    exported, draw, chunks = export(source, tmp_path), random.Random(0), []
    for operator in opdialect.load(source).values():
        definition, form = operator.definition, operator.schema.form
        attributes = {argument.name: sample_of(argument) for argument in definition.attributes}
        for layout in (form.operands, form.results):
            if layout.needs_sizes:
                attributes[layout.sizes_name] = f"array<i32: {', '.join('1' * len(layout.ports))}>"
        operands, results = (
            ["tensor<2xf32>"] * len(ports) for ports in (definition.operands, definition.results)
        )
        changed = {draw.choice([*attributes]): "{}"} if attributes else {}
        chunks += [
            function(definition.op_name, operands, attributes, results),
            function(definition.op_name, operands, attributes, [*results, "tensor<2xf32>"]),
            function(definition.op_name, operands, attributes | changed, results),
        ]
    theirs = refused_by_mlir_opt(exported, chunks, tmp_path)
    assert not [chunks[position] for position in theirs ^ refused_by_us(exported, chunks)]
    assert not any(position % 3 == 0 for position in theirs)
    assert len(theirs) > len(chunks) // 3
    # The full definitions refuse these too. They do take more spellings, such as `[1]` for a list.
    assert not [chunks[position] for position in theirs - refused_by_us(source, chunks)]


def test_tensors_and_lists_are_constrained(tmp_path):
    definitions = tmp_path / "ranked.irdl.mlir"
    definitions.write_text(opdialect.emit(opdialect.read("ms"), "irdl{ranked=true}"))
    tensor, shape = "tensor<2xf32>", {"shape": "array<i64: 2>"}
    chunks = [
        function("ms.reshape", [tensor], shape, [tensor]),
        function("ms.reshape", ["i32"], shape, [tensor]),
        function("ms.reshape", [tensor], {"shape": '"two"'}, [tensor]),
        function("ms.reshape", [tensor], shape, ["i32"]),
    ]
    assert refused_by_mlir_opt(definitions, chunks, tmp_path) == {1, 2, 3}
    assert refused_by_mlir_opt(export("ms", tmp_path), chunks, tmp_path) == {2}
