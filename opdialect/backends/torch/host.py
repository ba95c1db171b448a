"""How generated Python spells PyTorch's types."""

from opdialect.backends.python.choices import ChoiceHost
from opdialect.backends.python.signatures import HostTypes
from opdialect.backends.python.source import ModuleSource


def host_types(module: ModuleSource) -> HostTypes:
    tensor = module.refer("Tensor", "torch")
    dtype = f"{module.refer('dtype', 'torch')} | {module.refer('str')}"
    return HostTypes(tensor, f"{module.refer('list')}[{tensor}]", dtype)


def choice_host(module: ModuleSource) -> ChoiceHost:
    tensors = [module.refer("Tensor", "torch"), module.refer("Parameter", "torch.nn")]
    return ChoiceHost(tensors, module.refer("dtype", "torch"))
