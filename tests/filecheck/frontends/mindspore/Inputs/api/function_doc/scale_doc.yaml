scale:
  description: Multiplies.
