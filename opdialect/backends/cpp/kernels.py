"""The declarations of users' kernels, and a file to start writing them from."""

from collections.abc import Sequence

from opdialect.backends.cpp import syntax
from opdialect.backends.cpp.bindings import Binding
from opdialect.dialects.shapecalc.types import Form
from opdialect.model.kinds import Kind

_TYPES = {
    Kind.TENSOR: "Tensor",
    Kind.BOOL: "bool",
    Kind.INT: "int64_t",
    Kind.FLOAT: "double",
    Kind.NUMBER: "Number",
    Kind.STRING: "std::string_view",
}


def write_declarations(bindings: Sequence[Binding]) -> str:
    source = syntax.Source("opdialect/kernel.h", is_header=True)
    with source.namespace("kernels"):
        for name in syntax.KERNEL_VOCABULARY:
            source.add(f"using opdialect::{name};")
        source.add()
        for binding in bindings:
            source.wrapped(f"void {binding.identifier}(", _parameters(binding), ");")
    return source.text()


def write_skeleton(bindings: Sequence[Binding]) -> str:
    """Each definition is qualified, so one that no longer fits its operator does not compile."""
    source = syntax.Source("kernels.h")
    source.lines[0] = syntax.comment(
        "Inputs are contiguous and checked, and results are allocated."
    )
    for binding in bindings:
        if summary := binding.stub.doc.strip().partition("\n")[0]:
            source.add(syntax.comment(summary))
        source.wrapped(f"void kernels::{binding.identifier}(", _parameters(binding), ") {")
        with source.block(None):
            source.add('refuse("the kernel is not written yet");')
        source.add()
    return source.text()


def _parameters(binding: Binding) -> list[str]:
    """The arguments, and then each result that is no argument."""
    record = binding.stub.record
    written = record.written if record else ()
    declared = {
        name: _declaration("Output" if position in written else _TYPES[kind.base], form, name)
        for position, (name, kind, form) in enumerate(binding.parameters)
    }
    for position, form in enumerate(binding.results):
        if binding.inplace[position] is None:
            name = binding.schema.definition.results[position].name if binding.schema else "out"
            while name in declared:
                name += str(position)
            declared[name] = _declaration("Output", form, name)
    return [*declared.values()]


def _declaration(element: str, form: Form, name: str) -> str:
    type = syntax.nested_type(element, form.depth, form.optional)
    passed = f"const {type}&" if form.depth else type
    return f"{passed} {syntax.identifier(name)}"
