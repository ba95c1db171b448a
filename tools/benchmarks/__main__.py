"""`python -m tools.benchmarks [AREA...]` prints one Markdown table of measures and targets."""

import compileall
import sys
import tempfile
from argparse import ArgumentParser
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path

import opdialect
from tools.benchmarks.harness import Row, markdown


def main() -> int:
    known = sorted(
        file.stem
        for file in Path(__file__).parent.glob("*.py")
        if "\ndef measure(" in file.read_text(encoding="utf-8")
    )
    parser = ArgumentParser(prog="python -m tools.benchmarks", description=__doc__)
    parser.add_argument("areas", metavar="AREA", nargs="*", help=f"any of {', '.join(known)}")
    areas = parser.parse_args().areas or known
    if unknown := sorted({*areas} - {*known}):
        parser.error(f"unknown area {', '.join(unknown)}; choose from {', '.join(known)}")
    # An installed package has its bytecode, as the peers do. A checkout may not.
    compileall.compile_dir(Path(opdialect.__file__).parent, quiet=1)
    failed: list[str] = []

    def rows() -> Iterator[Row]:
        for area in areas:
            with tempfile.TemporaryDirectory() as scratch:
                try:
                    yield from import_module(f"tools.benchmarks.{area}").measure(Path(scratch))
                except Exception as error:  # A missing peer should not cost the other areas.
                    failed.append(f"{area} could not be measured: {error!r}")

    for line in markdown(rows()):
        print(line, flush=True)
    for failure in failed:
        print(failure, file=sys.stderr)
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
