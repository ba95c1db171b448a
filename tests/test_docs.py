"""Runs the manual. A page's `python` blocks form one script; `console` blocks show real output.

Both run beside a scratch copy of docs/. In shown output, `...` stands for any text, and the
amount of white space does not matter. A command may fail only if it shows output.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(r"^```(python|console)\n(.*?)^```$", re.DOTALL | re.MULTILINE)
COMMAND = re.compile(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)


def blocks(page, language):
    text = page.read_text(encoding="utf-8")
    for block in BLOCK.finditer(text):
        if block[1] == language:
            yield text.count("\n", 0, block.start(2)), block[2]


def peer_of(page):
    """The folder of tests/peers that runs a page, if its examples need another system."""
    code = "".join(code for language in ("python", "console") for _, code in blocks(page, language))
    return "torch" if "import torch\n" in code else "iree" if 'engine="iree"' in code else None


def pages_with(language, peer=None):
    pages = (page for page in PAGES if any(blocks(page, language)) and peer_of(page) == peer)
    return [pytest.param(page, id=page.stem) for page in pages]


def shows(shown, output):
    pieces = (re.escape(" ".join(piece.split())) for piece in shown.split("..."))
    return re.fullmatch(".*?".join(pieces), " ".join(output.split())) is not None


@pytest.fixture
def run(tmp_path):
    shutil.copytree(ROOT / "docs", tmp_path / "docs")
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    return lambda *command: subprocess.run(
        command,
        cwd=tmp_path,
        env=os.environ | {"PATH": path, "PYTHONUNBUFFERED": "1"},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
    )


@pytest.mark.parametrize("page", pages_with("python"))
def test_python_blocks(page, run, tmp_path):
    script = ""
    for lines_above, code in blocks(page, "python"):
        # Keeps the page's line numbers, for the traceback.
        script += "\n" * (lines_above - script.count("\n")) + code
    (tmp_path / "page.py").write_text(script, encoding="utf-8")
    done = run(sys.executable, "page.py")
    assert done.returncode == 0, done.stdout


@pytest.mark.parametrize("page", pages_with("console"))
def test_console_blocks(page, run):
    for _, session in blocks(page, "console"):
        for command, shown in COMMAND.findall(session):
            done = run("bash", "-c", command)
            transcript = f"$ {command}\n{done.stdout}"
            assert "Traceback" not in done.stdout, transcript
            assert done.returncode == 0 or shown.replace("...", "").strip(), transcript
            assert shows(shown, done.stdout), transcript


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.stem)
def test_links_lead_to_files(page):
    prose = re.sub(r"(?s)```.*?```|`[^`\n]*`", "", page.read_text(encoding="utf-8"))
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


def prose_of(page):
    return re.sub(r"(?ms)^```.*?^```$", "", page.read_text(encoding="utf-8"))


def anchors_of(page):
    """The anchors that GitHub makes of a page's headings."""
    headings = re.findall(r"(?m)^#+ (.*)", prose_of(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_links_lead_to_headings():
    broken = [
        f"{page.name}: {file}#{anchor}"
        for page in [*PAGES, ROOT / "CHANGELOG.md"]
        for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#([^)]+)\)", prose_of(page))
        if anchor not in anchors_of(page.parent / file if file else page)
    ]
    assert broken == []


def test_the_index_lists_every_page():
    index = ROOT / "docs/README.md"
    listed = {index.parent / file for file in re.findall(r"\]\(([^)#]+)", prose_of(index))}
    assert set(PAGES) - listed == {ROOT / "README.md", index}


def test_shown_output_is_compared():
    assert shows("a\n...\n  d\n", "a\nb\nc\nd\n")
    assert not shows("a\n...\nd\n", "a\nb\nd\ne\n")
    assert not shows("", "a\n")
