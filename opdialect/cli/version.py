"""`--version`, which reads the package's metadata only when it is given."""

from argparse import Action, ArgumentParser


class _PrintVersion(Action):
    def __call__(self, parser: ArgumentParser, *_: object, **__: object) -> None:
        from importlib.metadata import version

        print(f"{parser.prog} {version('opdialect')} (xDSL {version('xdsl')})")
        parser.exit()


def add_version(parser: ArgumentParser) -> None:
    parser.add_argument("--version", action=_PrintVersion, nargs=0, help="print the version")
