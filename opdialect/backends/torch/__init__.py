"""Python source that registers operators with PyTorch. Writing it does not import PyTorch."""

from opdialect.backends.torch.host import choice_host, host_types
from opdialect.backends.torch.module import WrittenTorchModule, write_module
from opdialect.backends.torch.schemas import obstacle

__all__ = ["WrittenTorchModule", "choice_host", "host_types", "obstacle", "write_module"]
