"""From the `kernel` keys to the kernels that a study chooses among."""

from dataclasses import fields
from typing import Any

from pipeline.config import KernelConfig
from pipeline.errors import UserError, errors_worded, listed
from pipeline.kernels.custom import Custom
from pipeline.kernels.expression import parse_kernel
from pipeline.kernels.families import AUTO, DefaultGrids, as_kernel, automatic, decorated, family, keys_of
from pipeline.kernels.kernel import FAMILIES, Kernel
from pipeline.support.messages import Setting


def kernel_keys() -> dict[str, set[str]]:
    """The keys that each `kernel` option uses. A parameter that has no key of its own is set under `kernel.params`."""
    own = {field.name for field in fields(KernelConfig)}
    by_family = {name: {key if key in own else "params" for key in keys_of(name)} for name in FAMILIES}
    return {
        **by_family,
        AUTO: {"families"}.union(*by_family.values()),
        "composite": {"expression", "columns", "normalise"},
        "custom": {"function", "params", "columns", "normalise"},
    }


@errors_worded(Setting.as_typed)
def build_kernels(name: Any, given: dict[str, Any], kind: str, grids: DefaultGrids = None) -> list[Kernel]:
    """`given` holds the keys that are set. `kind` is the data's. From Python, `name` may be kernels or functions."""
    if not isinstance(name, str):
        return [kernel for one in listed(name) for kernel in (automatic(kind) if one == AUTO else [as_kernel(one)])]
    settings = dict(given)
    if "base" in settings:
        settings["base"] = parse_kernel(settings["base"], grids)
    params = settings.pop("params", {})
    if not isinstance(params, dict) or not all(isinstance(key, str) for key in params):
        raise UserError(Setting("kernel.params"), " takes a value or a list for each name, such as {width:[1,2]}.")
    if name == AUTO:
        names = settings.pop("families", None)
        return automatic(kind, [names] if isinstance(names, str) else names, settings | params, grids)
    if name == "composite":
        return [decorated(parse_kernel(_required(settings, "expression", "'rbf + linear'"), grids), **settings)]
    if name == "custom":
        return [decorated(Custom(_required(settings, "function", "my_kernels.laplacian"), **params), **settings)]
    return [family(name, settings | params, grids)]


def _required(settings: dict[str, Any], key: str, example: str) -> str:
    if key not in settings:
        raise UserError(
            "This kernel needs ", Setting(f"kernel.{key}"), ", as in ", Setting(f"kernel.{key}"), f"={example}."
        )
    return str(settings.pop(key))
