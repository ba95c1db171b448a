"""All the C++ files of a package."""

from opdialect.backends.cpp import kernels, registration, shapes, stubs, tables
from opdialect.backends.cpp.bindings import Package


def write_sources(package: Package, builtins: stubs.Builtins | None = None) -> dict[str, str]:
    """Each rule has a file of its own, so that a change to one recompiles little."""
    files = {
        "pyboost_functions.h": stubs.write_header(package.bindings),
        "pyboost_functions.cc": stubs.write_stubs(package.bindings, builtins),
        "registration.cc": registration.write_registration(package),
        "tables.cc": tables.write_tables(),
        "kernels.h": kernels.write_declarations(package.declared_kernels),
    }
    for binding in package.bindings:
        if rule := binding.stub.rule:
            name, names = binding.identifier, [each.name for each in binding.parameters]
            files[f"shapes/{name}.cc"] = shapes.write_rule("shapes", name, rule.body, names)
    for functor in package.functors:
        name = registration.functor_identifier(functor)
        names = [entry[0] for entry in (*functor.takes, *functor.parameters)]
        files[f"functors/{name}.cc"] = shapes.write_rule("functors", name, functor.body, names)
    return files
