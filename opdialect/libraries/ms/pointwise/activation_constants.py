"""Constants that the kernels and the gradient rules of activation functions share."""

SELU_ALPHA = 1.6732632423543772
SELU_SCALE = 1.0507009873554805
