"""Ascend's fused operators for large models: quantisation, experts and cached attention."""
