scaled_add:
  description: |
    Add `alpha` times `other` to `input`.
