"""OpenVINO, imported so that it never reports usage to its maker."""

import sys

# OpenVINO and NNCF fall back to a silent stub when this module cannot be imported.
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]

import openvino

__all__ = ["openvino"]
