"""The kernel of the operator that steers differentiation."""

import numpy as np

from opdialect.libraries.ms.kernels import KERNELS

KERNELS["stop_gradient"] = np.ndarray.copy
