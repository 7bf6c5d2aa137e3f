"""For the API reference, which reads only the source: the keywords that a function gets from the declared options."""

import inspect
from importlib import import_module
from typing import Any

import griffe


class DeclaredKeywords(griffe.Extension):
    def on_function_instance(self, *, func: griffe.Function, **_: Any) -> None:
        if not any(one.callable_path == "pipeline.api.keywords.taking" for one in func.decorators):
            return
        function = getattr(import_module(func.module.path), func.name)
        func.docstring.value = function.__doc__
        del func.parameters["keywords"]
        for name in inspect.signature(function).parameters:
            if name not in func.parameters:
                func.parameters.add(griffe.Parameter(name, kind=griffe.ParameterKind.keyword_only, default="None"))
