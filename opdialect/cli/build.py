"""`opdialect build`: a package of compiled operators for MindSpore, PyTorch or NumPy."""

import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from functools import partial
from pathlib import Path

from opdialect.cli.failures import show
from opdialect.cli.frontend_option import FRONTEND_HELP, parse_frontend
from opdialect.diagnostics import Report, error_at
from opdialect.model.built_in import BUILT_IN
from opdialect.model.errors import UsageError, counted


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("source", metavar="SOURCE", help="a path, or `ms`")
    parser.add_argument(
        "--backend",
        choices=["mindspore", "torch", "numpy"],
        default="mindspore",
        help="the framework whose tensors it takes (default: %(default)s)",
    )
    parser.add_argument("-f", "--frontend", help=FRONTEND_HELP)
    parser.add_argument("-o", "--output", metavar="DIR/NAME", help="the folder of the package NAME")
    parser.add_argument(
        "--only",
        action="extend",
        type=lambda text: [name for name in map(str.strip, text.split(",")) if name],
        metavar="A,B",
        help="build just these operators; one that cannot be built is then an error",
    )
    parser.add_argument(
        "--kernels",
        action="append",
        default=[],
        metavar="FILE.cc",
        help="C++ that defines kernels; may be repeated",
    )
    parser.add_argument(
        "--skeleton", metavar="FILE.cc", help="write empty kernels to a new file, and build nothing"
    )
    parser.add_argument(
        "--tensor-methods",
        action="store_true",
        help="for MindSpore: importing it adds Tensor methods",
    )
    parser.add_argument("-j", "--jobs", type=_count, metavar="N", help="compilers to run at once")


def _count(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise ArgumentTypeError(f"expected a positive number, got '{text}'")
    return int(text)


def run(arguments: Namespace) -> int:
    from opdialect.api import build
    from opdialect.api.loading import load
    from opdialect.api.output import write_output

    if not arguments.output and not arguments.skeleton:
        raise UsageError("give -o DIR/NAME to build a package, or --skeleton FILE.cc")
    if arguments.tensor_methods and arguments.backend != "mindspore":
        raise UsageError("--tensor-methods is only for --backend mindspore")
    report = Report()
    frontend, options = parse_frontend(arguments.frontend)
    library = load(arguments.source, frontend=frontend, dialect_name=None, report=report, **options)
    if arguments.skeleton:
        if Path(arguments.skeleton).is_file():
            raise error_at(None, f"'{arguments.skeleton}' is there already, and may hold kernels")
        write_output(build.kernel_skeleton(library, arguments.only), arguments.skeleton)
        show(report.diagnostics)
        return 0
    builders = {
        "mindspore": partial(build.build_for_mindspore, tensor_methods=arguments.tensor_methods),
        "torch": build.build_for_torch,
        "numpy": build.build_for_numpy,
    }
    try:
        built = builders[arguments.backend](
            BUILT_IN if arguments.source == BUILT_IN else library,
            arguments.output,
            only=arguments.only,
            kernel_files=arguments.kernels,
            jobs=arguments.jobs,
            report=report,
        )
    finally:
        show(report.diagnostics)
    print(f"Built {arguments.output} with {counted(len(built), 'operator')}.", file=sys.stderr)
    return 0
