"""ONNX Runtime, imported so that it never reports usage to its maker."""

import os

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read once, when the library loads

import onnxruntime

__all__ = ["onnxruntime"]
