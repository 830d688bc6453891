"""Triton's entry point. It serves the `bundle` folder beside this file."""

from modstream.triton_model import TritonPythonModel

__all__ = ["TritonPythonModel"]
