"""Measuring a model, and fitting its thresholds."""
