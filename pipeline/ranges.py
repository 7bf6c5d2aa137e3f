"""Moved to `pipeline.config`."""

from pipeline.config import BACKENDS, METRIC_NAMES, YOUDEN, check, check_ranges

__all__ = ["BACKENDS", "METRIC_NAMES", "YOUDEN", "check", "check_ranges"]
