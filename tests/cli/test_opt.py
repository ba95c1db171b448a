"""The contract of `opdialect-opt`, mostly in this process to spare the start-up."""

import subprocess
import sys
from pathlib import Path

import pytest

from opdialect import write_output
from opdialect.cli import opt
from opdialect.cli.failures import exit_status
from opdialect.model.extras import needs_extra

COMMAND = [sys.executable, "-c", "from opdialect.cli.opt import main; main()"]
PROGRAM = """\
func.func @f(%a: i32) -> i32 {
  %0 = arith.addi %a, %a : i32
  %1 = arith.addi %a, %a : i32
  %2 = arith.muli %0, %1 : i32
  return %2 : i32
}
"""


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("good.mlir").write_text(PROGRAM)
    Path("bad.mlir").write_text(PROGRAM.replace("%2 = arith.muli %0", "\t%2 = arith.muli %x"))
    return lambda *argv: (opt.run(argv), *capsys.readouterr())


@pytest.mark.parametrize("passes", [["--cse"], ["-p", "dce,cse"], ["--passes=cse", "--dce"]])
def test_passes(run, passes):
    status, out, _ = run(*passes, "good.mlir", "--verify-each")
    assert (status, out.count("arith.addi")) == (0, 1)


def test_pass_flags_and_pipelines_keep_their_order(run, monkeypatch):
    names = []
    monkeypatch.setattr(
        "opdialect.api.passes.apply_passes", lambda passes, *_: names.extend(p.name for p in passes)
    )
    run("--dce", "good.mlir", "-p", "cse,canonicalize", "--dce")
    assert names == ["dce", "cse", "canonicalize", "dce"]


@pytest.mark.parametrize(
    ("argv", "message"),
    [
        (["--lower-pybost"], "unknown pass 'lower-pybost'; did you mean 'lower-pyboost'?"),
        (["-p", "cse{"], "cannot read the pipeline 'cse{'"),
        (["--cse=speed=3"], "pass 'cse': "),
        (["-t", "jsno"], "unknown target 'jsno'; did you mean 'json'?"),
        (["-f", "caffe"], "unknown frontend 'caffe'; choose from mlir, python"),
        (["-f", "mlir{"], "cannot read the frontend"),
        (["-f", "mlir{a=b}"], "the mlir frontend takes no options"),
    ],
)
def test_a_wrong_call_exits_with_2(run, argv, message):
    status, out, err = run("good.mlir", *argv)
    assert (status, out) == (2, "")
    assert err.startswith(f"opdialect-opt: error: {message}")


def test_a_diagnostic_shows_its_line(run):
    assert run("bad.mlir") == (
        1,
        "",
        "bad.mlir:4:20: error: use of undefined value %x\n"
        "  \t%2 = arith.muli %x, %1 : i32\n"
        "  \t                ^\n",
    )


def test_unreadable_inputs_are_all_named(run):
    Path("latin.mlir").write_bytes(b"\n// caf\xe9\n")
    Path("empty").mkdir()
    status, _, err = run("absent.mlir", "latin.mlir", "empty")
    assert status == 1
    assert "cannot read 'absent.mlir': No such file" in err
    assert "latin.mlir:2:7: error: byte 0xE9 is not UTF-8" in err
    assert "the folder 'empty' holds neither YAML files nor headers" in err


def test_files_as_people_save_them(run):
    Path("saved.MLIR").write_bytes(PROGRAM.replace("\n", "\r\n").encode("utf-8-sig"))
    Path("empty.mlir").touch()
    assert run("saved.MLIR") == run("good.mlir")
    assert run("empty.mlir") == (0, "builtin.module {\n}\n", "")


def test_inputs_share_their_symbols(run):
    caller = "func.func @g(%a: i32) {\n  %0 = func.call @f(%a) : (i32) -> i32\n  return\n}"
    Path("caller.mlir").write_text(caller)
    assert run("caller.mlir")[0] == 1
    status, out, _ = run("caller.mlir", "good.mlir")
    assert (status, out.count("builtin.module"), out.count("func.func")) == (0, 1, 2)
    assert "redefinition of symbol '@f'" in run("good.mlir", "good.mlir")[2]


def test_split_parts_keep_their_line_numbers(run):
    Path("parts.mlir").write_text(f"{PROGRAM}// -----\n%0 = oops\n// -----\n{PROGRAM}")
    status, out, err = run("parts.mlir", "--split-input-file")
    assert (status, out.count("func.func"), out.count("// -----")) == (1, 2, 2)
    assert err.startswith("parts.mlir:8:6: error: unknown operation 'oops'")


@pytest.mark.parametrize(
    ("comment", "complaint"),
    [
        ("expected-error {{unknown operation}}", None),
        ("expected-error-re {{unknown {{[a-z]+}} 'a.b'}}", None),
        ("", "unexpected error: unknown operation"),
        ("expected-error {{something else}}", 'expected error "something else" was not produced'),
        ("expected-warning {{unknown operation}}", "unexpected error"),
        ("expected-error @+1 {{unknown operation}}", "unexpected error"),
        ("expected-error-re {{{{(}}}}", "invalid regular expression"),
    ],
)
def test_verify_diagnostics(run, comment, complaint):
    Path("a.mlir").write_text(f'"a.b"() : () -> () // {comment}\n')
    status, _, err = run("a.mlir", "--verify-diagnostics")
    assert (status, err) == (0, "") if complaint is None else status == 1 and complaint in err


def test_a_failing_xdsl_pass_is_a_message(run, monkeypatch):
    monkeypatch.setattr("xdsl.transforms.dead_code_elimination.DeadCodeElimination.apply", None)
    status, out, err = run("good.mlir", "--dce")
    assert (status, out) == (1, "")
    assert "error: pass 'dce' failed: " in err


def test_output_is_kept_when_a_run_fails_or_changes_nothing(run):
    assert run("good.mlir", "-o", "out.mlir") == (0, "", "")
    before = Path("out.mlir").stat()
    assert run("bad.mlir", "-o", "out.mlir")[0] == 1
    assert run("good.mlir", "-o", "out.mlir")[0] == 0
    after = Path("out.mlir").stat()
    assert (after.st_ino, after.st_mtime_ns) == (before.st_ino, before.st_mtime_ns)
    assert "'nowhere/out.mlir': No such file" in run("good.mlir", "-o", "nowhere/out.mlir")[2]


def test_a_folder_is_replaced_whole_or_not_at_all(tmp_path):
    write_output({"a": "old", "sub/b": "old"}, tmp_path)
    with pytest.raises(IsADirectoryError):
        write_output({"a": "new", "sub": "new"}, tmp_path)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a", "sub"]
    assert (tmp_path / "a").read_text() == "old"


def test_output_follows_links_and_keeps_permissions(tmp_path):
    (real := tmp_path / "real").touch(0o700)
    (link := tmp_path / "link").symlink_to(real)
    write_output(b"\xff", link)
    assert (real.read_bytes(), real.stat().st_mode & 0o777) == (b"\xff", 0o700)


def test_a_missing_extra_is_named(capsys):
    def command():
        with needs_extra("air", "this target"):
            return __import__("no_such_module")

    assert exit_status("opdialect", command) == 1
    assert "pip install 'opdialect[air]'" in capsys.readouterr().err


def test_standard_input_and_a_closed_pipe():
    pipe = subprocess.PIPE
    with subprocess.Popen(COMMAND, stdin=pipe, stdout=pipe, stderr=pipe) as process:
        process.stdout.close()
        process.stdin.write(PROGRAM.encode())
        process.stdin.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)


def test_help_loads_no_dialect():
    done = subprocess.run([COMMAND[0], "-Ximporttime", *COMMAND[1:], "--help"], capture_output=True)
    assert b"--lower-pyboost" in done.stdout
    assert b"opdialect.cli.opt" in done.stderr
    assert b"xdsl" not in done.stderr
