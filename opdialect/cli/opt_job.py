"""One run of `opdialect-opt`, from parsed arguments to an exit status."""

import os
import re
import sys
from argparse import Namespace
from collections.abc import Iterable, Iterator, Sequence
from contextlib import redirect_stdout
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from xdsl.dialects.builtin import ModuleOp

from opdialect.api import pipeline
from opdialect.api.contexts import new_context
from opdialect.api.options import is_ours
from opdialect.api.registry import FRONTENDS, TARGETS
from opdialect.backends import Output
from opdialect.cli.failures import show
from opdialect.cli.frontend_option import parse_frontend
from opdialect.cli.stages import Stages
from opdialect.diagnostics import Report
from opdialect.diagnostics.files import read_text
from opdialect.frontends import Source
from opdialect.frontends.choice import frontend_of
from opdialect.model.built_in import BUILT_INS
from opdialect.model.errors import UsageError
from opdialect.operators.context import OperatorContext

if TYPE_CHECKING:
    from xdsl.universe import Universe

    from opdialect.api.output import Content

_STDIN = "<stdin>"
_SPLIT_MARKER = "// -----"


class _Files(NamedTuple):
    """IR text and its weights."""

    contents: "dict[Path, Content]"


def run_job(arguments: Namespace) -> int:
    loaded = _load(arguments.load)
    if arguments.list_passes:
        from opdialect.api.passes import all_passes

        print(*sorted(all_passes(loaded.all_passes if loaded else {})), sep="\n")
        return 0
    job = _Job(arguments, loaded)
    sources = [job.source(path) for path in arguments.inputs or ["-"]]
    parts = _split(sources) if arguments.split_input_file else [sources]
    outputs = [job.process(part) for part in parts]
    if job.status == 0 or arguments.output == "-":
        _deliver(outputs, arguments, job.inputs_to_keep(sources))
    job.stages.report_times()
    return job.status


def _load(paths: Sequence[str]) -> "Universe | None":
    if not paths:
        return None
    from opdialect.api.plugins import load_files

    # What a Python file prints must not end up in the output.
    with redirect_stdout(sys.stderr):
        return load_files(paths)


class _Job:
    """Refuses a wrong call when it is made, before any input is read."""

    def __init__(self, arguments: Namespace, loaded: "Universe | None") -> None:
        self.status = 0
        self._arguments = arguments
        self._dialects = loaded.all_dialects if loaded else {}
        if arguments.external_weights:
            _check_external_weights(arguments)
        self._foreign_frontend = self._foreign_target = None
        self._frontend, self._options = None, {}
        if arguments.frontend is None or is_ours(arguments.frontend, FRONTENDS):
            self._frontend, self._options = parse_frontend(arguments.frontend)
        else:
            from opdialect.api.plugins import find_frontend

            self._foreign_frontend = find_frontend(arguments.frontend, FRONTENDS, loaded)
        if not is_ours(arguments.target, TARGETS):
            from opdialect.api.plugins import find_target

            self._foreign_target = find_target(arguments.target, TARGETS, loaded)
        self._passes = []
        if arguments.passes:
            from opdialect.api.passes import parse_passes

            own = loaded.all_passes if loaded else {}
            self._passes = [each for text in arguments.passes for each in parse_passes(text, own)]
        self.stages = Stages(arguments, [each.name for each in self._passes])

    def source(self, path: str) -> Source:
        name, options = self._arguments.dialect_name, self._options
        if path == "-":
            return Source(_STDIN, name, options, read_text(_STDIN, descriptor=0))
        return Source(path, name, options)

    def process(self, sources: Sequence[Source]) -> Output | _Files | None:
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
            if self._foreign_frontend or not (is_ir_text and self._arguments.target == "mlir"):
                yield 0 if source.text is not None else source.path
        from opdialect.api.output import indirect_inputs

        own_weights = self._weights_to_rewrite(sources)
        yield from (path for path in indirect_inputs() if path != own_weights)

    def _weights_to_rewrite(self, sources: Sequence[Source]) -> str | None:
        """A text that is rewritten in place takes its weights along."""
        output = os.path.realpath(self._arguments.output)
        is_in_place = any(os.path.realpath(source.path) == output for source in sources)
        if not (is_in_place and self._arguments.external_weights):
            return None
        from opdialect.api.storing import weights_path

        return os.path.realpath(weights_path(Path(self._arguments.output)))

    def _is_text(self, source: Source) -> bool:
        is_file = source.path not in BUILT_INS and os.path.isfile(source.path)
        return source.text is not None or (is_file and frontend_of(source) not in ("mxnet", "onnx"))

    def _compile(self, sources: Sequence[Source], report: Report) -> Output | _Files:
        arguments = self._arguments
        context = new_context(arguments.allow_unregistered_dialect)
        for load in self._dialects.values():
            context.load_dialect(load())
        # What a Python source or a user's pass prints must not end up in the output.
        with redirect_stdout(sys.stderr):
            with self.stages.stage("reading"):
                module = self._read(sources, context, report)
            if self._passes:
                from opdialect.api.passes import apply_passes

                around = partial(self.stages.around_pass, partial(self._text, context, module))
                apply_passes(self._passes, context, module, arguments.verify_each, report, around)
            with self.stages.stage("writing"):
                return self._emit(context, module)

    def _read(
        self, sources: Sequence[Source], context: OperatorContext, report: Report
    ) -> ModuleOp:
        if self._foreign_frontend:
            from opdialect.api.plugins import read_by

            *earlier, last = sources
            modules = [pipeline.read_sources(earlier, context, report)] if earlier else []
            module = pipeline.merge([*modules, read_by(self._foreign_frontend, context, last)])
        else:
            module = pipeline.read_sources(sources, context, report, self._frontend)
        if self._arguments.verify_each or self._foreign_frontend:
            pipeline.verify(module, context, report)
        return module

    def _emit(self, context: OperatorContext, module: ModuleOp) -> Output | _Files:
        arguments = self._arguments
        if self._foreign_target:
            from opdialect.api.plugins import emit_by

            return emit_by(self._foreign_target, context, module)
        if arguments.external_weights:
            from opdialect.api.storing import files_with_weights

            style = arguments.print_op_generic, arguments.print_debuginfo
            return _Files(files_with_weights(context, module, Path(arguments.output), *style))
        if arguments.target == "mlir":
            return self._text(context, module)
        return pipeline.emit_target(module, arguments.target, context, may_change=True)

    def _text(self, context: OperatorContext, module: ModuleOp) -> str:
        from opdialect.text.printer import print_module
        from opdialect.text.resources import ResourceTable

        arguments = self._arguments
        style = arguments.print_op_generic, arguments.print_debuginfo
        resources = ResourceTable(elide_above=arguments.elide_elementsattrs_if_larger)
        return print_module(module, context.loaded_dialects, *style, resources)


def _check_external_weights(arguments: Namespace) -> None:
    from opdialect.api.storing import weights_path

    if arguments.output == "-" or arguments.target != "mlir":
        raise UsageError("--external-weights needs IR text as the target, and a file named by -o")
    if arguments.split_input_file or arguments.elide_elementsattrs_if_larger is not None:
        raise UsageError("--external-weights cannot split the input or elide constants")
    weights_path(Path(arguments.output))


def _split(sources: Sequence[Source]) -> Iterator[list[Source]]:
    """Splits the last source; those before it, such as definitions, go with every part."""
    *shared, last = sources
    lines_above = 0
    for part in re.split(rf"(?m)^[ \t]*{_SPLIT_MARKER}[ \t]*$", last.read_text()):
        yield [*shared, replace(last, text="\n" * lines_above + part)]
        lines_above += part.count("\n")


def _deliver(
    outputs: Sequence[Output | _Files | None], arguments: Namespace, inputs: Iterable[str | int]
) -> None:
    output = outputs[0]
    if len(outputs) > 1:
        texts = [each or "" for each in outputs if isinstance(each, str | None)]
        if len(texts) < len(outputs):
            raise UsageError(f"--split-input-file needs a text target, not '{arguments.target}'")
        output = f"{_SPLIT_MARKER}\n".join(texts)
    if output is None:
        return
    if isinstance(output, _Files):
        from opdialect.api.output import write_files

        write_files(output.contents, inputs)
    elif arguments.output != "-":
        from opdialect.api.output import write_output

        write_output(output, arguments.output, inputs)
    elif isinstance(output, dict):
        raise UsageError(f"the target '{arguments.target}' writes a folder; name it with -o")
    elif isinstance(output, bytes) and sys.stdout.isatty():
        raise UsageError(f"the target '{arguments.target}' is binary; name a file with -o")
    else:
        sys.stdout.flush()
        sys.stdout.buffer.write(output.encode() if isinstance(output, str) else output)
