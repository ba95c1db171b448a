"""Constants that the bodies, kernels and gradient rules of binary cross entropy share."""

LEAST_LOG = -100.0

CERTAIN = 2.0**-126
"""Below this variance p * (1 - p), the slope of a cross entropy is infinite in float32."""
VARIANCE_IF_CERTAIN = 1e-12
"""What PyTorch and MindSpore divide by instead."""
