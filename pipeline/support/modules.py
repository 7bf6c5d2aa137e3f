"""A package whose modules register what they define, so that a new one is named nowhere else."""

import functools
import importlib
import pkgutil


@functools.cache
def import_every_module(package: str) -> None:
    for module in pkgutil.iter_modules(importlib.import_module(package).__path__):
        importlib.import_module(f"{package}.{module.name}")
