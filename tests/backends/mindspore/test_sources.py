"""What `-t mindspore` writes and `opdialect build` says, where there is no MindSpore."""

import itertools
from importlib import metadata

import pytest

import opdialect
from opdialect.backends.cpp import syntax
from opdialect.cli.main import main
from opdialect.native import host
from opdialect.native.toolchain import Workspace, find_compiler

HEAD = "import opdialect\nfrom opdialect import Tensor\nmy = opdialect.Dialect('my')\n"
OPERATOR = "@my.operator\ndef {}(x: Tensor) -> Tensor:\n    return Tensor(({},), x.dtype)\n"


def write(folder, sizes):
    source = folder / "ops.py"
    source.write_text(HEAD + "".join(itertools.starmap(OPERATOR.format, sizes.items())))
    context = opdialect.new_context()
    files = opdialect.emit(opdialect.read(source, context=context), "mindspore", context)
    opdialect.write_output(files, folder / "out")
    assert not any(str(folder) in text for text in files.values())
    return {name: (folder / "out" / name).stat().st_ino for name in files}


def test_an_edit_of_one_rule_rewrites_one_file(tmp_path):
    sizes = {f"op{number}": 1 for number in range(200)}
    first = write(tmp_path, sizes)
    assert write(tmp_path, sizes) == first
    edited = write(tmp_path, sizes | {"op7": 2})
    assert [name for name in first if edited[name] != first[name]] == ["shapes/op7.cc"]


def test_class_names_that_collide_are_reported(tmp_path):
    with pytest.raises(opdialect.DiagnosticError, match="'top_k' and 'top__k'"):
        write(tmp_path, {"top_k": 1, "top__k": 1})


def test_names_stay_distinct_and_legal():
    names = ["register", "register_", "lambda", "Tensor", "NULL", "é", "2d", "_x", "a.b", "pad_2d"]
    spelled = [*map(syntax.identifier, names)]
    assert len(set(spelled)) == len(names)
    assert all(name.isascii() and name.isidentifier() for name in spelled)
    assert spelled[:3] + spelled[-1:] == ["register_", "register__", "lambda", "pad_2d"]


@pytest.fixture
def build(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("OPDIALECT_CACHE", str(tmp_path / "cache"))
    (tmp_path / "ops.py").write_text(HEAD + OPERATOR.format("double", 1))
    return lambda *words: (main(["build", "ops.py", *words]), capsys.readouterr().err)


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        ([], 2, "give -o DIR/NAME"),
        (["-o", "my-ops"], 2, "cannot be 'my-ops'"),
        (["-o", "mindspore"], 2, "would hide the module"),
        (["-o", "ops", "--only", "duble"], 1, "no operator 'duble'; did you mean 'double'?"),
        (["-o", "ops", "--kernels", "absent.cc"], 1, "'absent.cc': No such file"),
        (["-o", "torch", "--backend", "numpy"], 2, "would hide the module"),
        (["-o", "ops", "--backend", "numpy", "--tensor-methods"], 2, "only for --backend mind"),
        (["-o", "ops", "--backend", "numpy"], 1, "'double' is skipped: it has no kernel in C++"),
        (["--skeleton", "ops.py"], 1, "'ops.py' is there already"),
    ],
)
def test_wrong_calls(build, words, status, message):
    found, errors = build(*words)
    assert found == status and message in errors


def test_a_foreign_package_is_left_alone(build, tmp_path):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine" / "__init__.py").write_text("precious = True\n")
    status, errors = build("-o", "mine")
    assert status == 1 and "opdialect did not write it" in errors


def test_a_build_does_not_replace_its_source(tmp_path, capsys):
    source, text = tmp_path / "mine" / "functional.py", HEAD + OPERATOR.format("double", 1)
    source.parent.mkdir()
    source.write_text(text)
    assert main(["build", str(source), "-o", str(source.parent)]) == 1
    assert "functional.py' is there already" in capsys.readouterr().err
    assert source.read_text() == text


def test_missing_and_unsupported_wheels(build, monkeypatch):
    monkeypatch.setattr(host, "find_spec", lambda name: None)
    assert "MindSpore is not installed for this Python; run pip install" in build("-o", "ops")[1]
    monkeypatch.setattr(host, "find_spec", lambda name: opdialect.__spec__)
    monkeypatch.setattr(metadata, "version", lambda name: "2.1.0")
    assert "MindSpore 2.1.0 is not supported, only 2.10" in build("-o", "ops")[1]


def test_missing_compiler(monkeypatch):
    monkeypatch.setenv("CXX", "no-such-compiler -O2")
    with pytest.raises(opdialect.DiagnosticError, match=r"no C\+\+ compiler 'no-such-compiler'"):
        find_compiler()


def test_skeleton(build, tmp_path):
    assert build("--skeleton", "kernels.cc") == (0, "")
    assert (
        "void kernels::double_(Tensor x, Output output) {" in (tmp_path / "kernels.cc").read_text()
    )


def test_generated_files_are_remembered_under_their_key(tmp_path):
    results = iter(range(9))

    def remembered(key):
        return Workspace(None, tmp_path, "ops").remembered(key, lambda: next(results))

    assert [remembered(key) for key in "aabb"] == [0, 0, 1, 1]
    (tmp_path / "remembered").write_bytes(b"")
    assert remembered("b") == 2
