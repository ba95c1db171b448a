"""One run of `opdialect-opt`, from parsed arguments to an exit status."""

import os
import re
import sys
from argparse import Namespace
from collections.abc import Iterable, Iterator, Sequence
from contextlib import redirect_stdout
from dataclasses import replace

from opdialect.api import pipeline
from opdialect.api.registry import TARGETS
from opdialect.backends import Output, mlir
from opdialect.cli.failures import show
from opdialect.cli.frontend_option import parse_frontend
from opdialect.diagnostics import Report
from opdialect.diagnostics.files import read_text
from opdialect.frontends import Source
from opdialect.frontends.choice import frontend_of
from opdialect.model.built_in import BUILT_INS
from opdialect.model.errors import UsageError, choose

_STDIN = "<stdin>"
_SPLIT_MARKER = "// -----"


def run_job(arguments: Namespace) -> int:
    if arguments.list_passes:
        from opdialect.api.passes import all_passes

        print(*sorted(all_passes()), sep="\n")
        return 0
    job = _Job(arguments)
    sources = [job.source(path) for path in arguments.inputs or ["-"]]
    parts = _split(sources) if arguments.split_input_file else [sources]
    outputs = [job.process(part) for part in parts]
    if job.status == 0 or arguments.output == "-":
        _deliver(outputs, arguments, job.inputs_to_keep(sources))
    return job.status


class _Job:
    """Refuses a wrong call when it is made, before any input is read."""

    def __init__(self, arguments: Namespace) -> None:
        self.status = 0
        self._arguments = arguments
        self._frontend, self._options = parse_frontend(arguments.frontend)
        choose("target", arguments.target, TARGETS)
        self._passes = []
        if arguments.passes:
            from opdialect.api.passes import parse_passes

            self._passes = [each for text in arguments.passes for each in parse_passes(text)]

    def source(self, path: str) -> Source:
        name, options = self._arguments.dialect_name, self._options
        if path == "-":
            return Source(_STDIN, name, options, read_text(_STDIN, descriptor=0))
        return Source(path, name, options)

    def process(self, sources: Sequence[Source]) -> Output | None:
        report, output = Report(), None
        with report.collecting():
            output = self._compile(sources, report)
        diagnostics = report.diagnostics
        if self._arguments.verify_diagnostics:
            from opdialect.diagnostics.expectations import mismatches

            texts = {each.path: each.read_text() for each in sources if self._is_text(each)}
            diagnostics = mismatches(diagnostics, texts)
        show(diagnostics, {each.path: each.text for each in sources if each.text is not None})
        if any(diagnostic.severity == "error" for diagnostic in diagnostics):
            self.status = 1
        return output

    def inputs_to_keep(self, sources: Sequence[Source]) -> Iterator[str | int]:
        """All that was read, except for IR text that is being written again as IR text."""
        for source in sources:
            is_beside = len(sources) > 1 and source.path.endswith(".mlir")
            is_ir_text = is_beside or (self._frontend or frontend_of(source)) == "mlir"
            if not (is_ir_text and self._arguments.target == "mlir"):
                yield 0 if source.text is not None else source.path
        from opdialect.api.output import indirect_inputs

        yield from indirect_inputs()

    def _is_text(self, source: Source) -> bool:
        is_file = source.path not in BUILT_INS and os.path.isfile(source.path)
        return source.text is not None or (is_file and frontend_of(source) not in ("mxnet", "onnx"))

    def _compile(self, sources: Sequence[Source], report: Report) -> Output:
        arguments = self._arguments
        context = pipeline.new_context(arguments.allow_unregistered_dialect)
        # What a Python source prints must not end up in the output.
        with redirect_stdout(sys.stderr):
            module = pipeline.read_sources(sources, context, report, self._frontend)
        if arguments.verify_each:
            pipeline.verify(module, context, report)
        if self._passes:
            from opdialect.api.passes import apply_passes

            apply_passes(self._passes, context, module, arguments.verify_each, report)
        if arguments.target == "mlir":
            return mlir.emit(context, module, arguments.print_op_generic)
        return pipeline.emit(module, arguments.target, context)


def _split(sources: Sequence[Source]) -> Iterator[list[Source]]:
    """Splits the last source; those before it, such as definitions, go with every part."""
    *shared, last = sources
    lines_above = 0
    for part in re.split(rf"(?m)^[ \t]*{_SPLIT_MARKER}[ \t]*$", last.read_text()):
        yield [*shared, replace(last, text="\n" * lines_above + part)]
        lines_above += part.count("\n")


def _deliver(
    outputs: Sequence[Output | None], arguments: Namespace, inputs: Iterable[str | int]
) -> None:
    output = outputs[0]
    if len(outputs) > 1:
        texts = [each or "" for each in outputs if isinstance(each, str | None)]
        if len(texts) < len(outputs):
            raise UsageError(f"--split-input-file needs a text target, not '{arguments.target}'")
        output = f"{_SPLIT_MARKER}\n".join(texts)
    if output is None:
        return
    if arguments.output != "-":
        from opdialect.api.output import write_output

        write_output(output, arguments.output, inputs)
    elif isinstance(output, dict):
        raise UsageError(f"the target '{arguments.target}' writes a folder; name it with -o")
    elif isinstance(output, bytes) and sys.stdout.isatty():
        raise UsageError(f"the target '{arguments.target}' is binary; name a file with -o")
    else:
        sys.stdout.flush()
        sys.stdout.buffer.write(output.encode() if isinstance(output, str) else output)
