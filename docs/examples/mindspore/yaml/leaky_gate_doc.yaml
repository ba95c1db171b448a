leaky_gate:
  description: |
    `x` where `gate` is positive, and `slope * x` elsewhere.
