"""The operators that have neither a kernel nor a body, by design.

Generated code imports this, so it imports nothing of the compiler.
"""

_COLLECTIVE_PREFIXES = ("dist_comm_", "inner_comm_")
_FUSED_COLLECTIVES = ("all_gather_matmul", "matmul_reduce_scatter", "matmul_allreduce_add_rmsnorm")
_SILENT_CHECKS = ("silent_check_v2", "silent_check_v3")


def why_no_kernel(name: str) -> str | None:
    if name.startswith(_COLLECTIVE_PREFIXES) or name in _FUSED_COLLECTIVES:
        return "it is a collective, which needs several processes"
    if name in _SILENT_CHECKS:
        return "MindSpore leaves its formula to Ascend's libraries"
    return None
