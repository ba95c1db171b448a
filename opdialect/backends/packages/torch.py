"""The Python of a package for PyTorch."""

from collections.abc import Sequence

from opdialect.backends.cpp.bindings import Binding
from opdialect.backends.packages.functions import GENERAL, PackageFunctions
from opdialect.backends.packages.project import package_doc, package_stamp
from opdialect.backends.torch import WrittenTorchModule, choice_host, host_types
from opdialect.dialects.pyboost import ChoiceOp
from opdialect.native.host import Host

HOST = "PyTorch"


def write_python(
    bindings: Sequence[Binding],
    choices: Sequence[ChoiceOp],
    general: WrittenTorchModule,
    host: Host,
) -> dict[str, str]:
    """`general` holds an operator for each of `bindings`."""
    functions = PackageFunctions(bindings)
    module = functions.module
    stubs, types = module.refer(GENERAL, "."), host_types(module)
    made = module.refer("Extension", "opdialect.runtime.torch.extension")
    extension = module.constant("_extension", f"{made}(__name__, {stubs}.{general.operators})")
    # Dynamo cannot look into a compiled function, so it is given the one in Python.
    is_compiling = f"{module.refer('is_dynamo_compiling', 'torch.compiler')}()"
    for binding, name in functions:
        operator = binding.stub.operator
        callee = in_python = f"{stubs}.{general.functions[operator]}"
        if binding.has_kernel:
            compiled = f"{extension}.compiled({binding.name!r}, {operator!r}, {in_python})"
            callee = module.constant(f"_{name}_direct", compiled)
        with functions.function(binding, name, types) as (function, parameters):
            if binding.has_kernel:
                with function.block(f"if {is_compiling}:"):
                    function.wrapped(f"return {in_python}(", parameters, ")")
            function.wrapped(f"return {callee}(", parameters, ")")
    files = functions.files(choices, choice_host, package_doc(HOST), package_stamp(host))
    return files | {f"{GENERAL}.py": general.text}
