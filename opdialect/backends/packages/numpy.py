"""The Python of a package for NumPy."""

from collections.abc import Sequence

from opdialect.backends.cpp.bindings import Binding
from opdialect.backends.packages.functions import GENERAL, PackageFunctions
from opdialect.backends.packages.project import package_doc, package_stamp
from opdialect.backends.python.choices import arrays_host
from opdialect.backends.python.signatures import HostTypes
from opdialect.backends.python.writer import WrittenModule
from opdialect.dialects.pyboost import ChoiceOp
from opdialect.native.host import Host

HOST = "NumPy"


def write_python(
    bindings: Sequence[Binding], choices: Sequence[ChoiceOp], general: WrittenModule, host: Host
) -> dict[str, str]:
    """`general` holds a stub for each of `bindings`."""
    functions = PackageFunctions(bindings)
    module = functions.module
    stubs, array = module.refer(GENERAL, "."), module.refer("ndarray")
    types = HostTypes(array, f"{module.refer('list')}[{array}]")
    # The lambda keeps xDSL from loading until something is traced.
    load = "lambda path, package=opdialect: package.load(path)"
    made = module.refer("Extension", "opdialect.runtime.numpy.extension")
    extension = module.constant(
        "_extension", f"{made}(__name__, {stubs}.{general.dispatcher}, {load})"
    )
    is_traced = f"{module.refer('tracers.active')} and {module.refer('tracers.current')}()"
    for binding, name in functions:
        operator = binding.stub.operator
        compiled = f"{extension}.compiled({binding.name!r}, {operator!r})"
        decorator = compiled if binding.has_kernel else None
        with functions.function(binding, name, types, decorator) as (function, parameters):
            with function.block(f"if {is_traced}:"):
                function.wrapped(f"return {extension}.traceable({operator!r})(", parameters, ")")
            function.wrapped(f"return {stubs}.{general.stubs[operator]}(", parameters, ")")
    files = functions.files(choices, arrays_host, package_doc(HOST), package_stamp(host))
    return files | {f"{GENERAL}.py": general.text}
