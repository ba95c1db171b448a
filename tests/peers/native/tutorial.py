"""Follows a section of docs/tutorial-native.md, or of the README, as a reader does."""

import os
import re
import shutil
import subprocess
import sys
from itertools import groupby
from pathlib import Path

DOCS = Path(__file__).parents[3] / "docs"
TUTORIAL, README = DOCS / "tutorial-native.md", DOCS.parent / "README.md"


def blocks(heading, page=TUTORIAL):
    """The language and the text of each block of code in a section."""
    section = page.read_text().split(f"\n## {heading}\n")[1]
    return re.findall(r"^```(\w+)\n(.*?)^```$", section.split("\n## ")[0], re.DOTALL | re.MULTILINE)


def follow(heading, folder, page=TUTORIAL):
    """Runs the section's commands and scripts in `folder`, and gives what they print."""
    shutil.copytree(DOCS / "examples/native", folder / "docs/examples/native")
    lines = []
    for language, group in groupby(blocks(heading, page), key=lambda block: block[0]):
        code = "\n".join(text for _, text in group)
        if language == "py":
            (folder / "use.py").write_text(code)
        lines += {"py": ["python use.py"], "sh": [code], "cpp": []}[language]
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    done = subprocess.run(
        ["bash", "-ec", "\n".join(lines)],
        cwd=folder,
        env=os.environ | {"PATH": path},
        capture_output=True,
        text=True,
        timeout=900,
    )
    assert lines and done.returncode == 0, done.stderr
    return done.stdout
