"""The built-in `onnx` library: the operators of the installed `onnx.defs`, with bodies in `ms`.

`schemas` reads the definitions, and `base` has what bodies are written with. Each other module
holds the bodies of one family.
"""
