# TRANSITION
from pipeline.steps.own_objects import AS_GIVEN, naming_input, probe_of

__all__ = ["AS_GIVEN", "naming_input", "probe_of"]
