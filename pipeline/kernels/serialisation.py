"""A kernel as plain data, and back. Reading imports nothing that the caller has not named."""

from typing import Any

from pipeline.kernels.blocks import Block, BlockMean
from pipeline.kernels.custom import Custom
from pipeline.kernels.kernel import FAMILIES, Combination, Kernel, Normalised, OnColumns, Power, Product, Scaled, Sum
from pipeline.support.trust import Trusted, by_name, importing_only

_PART_FIELDS = ("kernel", "terms", "base")


def to_data(kernel: Kernel) -> dict[str, Any]:
    params = {name: value for name, value in kernel.own_settings().items() if value is not None}
    params |= {name: getattr(kernel, name) for name in kernel.structure if name not in _PART_FIELDS}
    data: dict[str, Any] = {"name": kernel.name, "params": params}
    if isinstance(kernel, Custom):
        data["function"] = kernel.reference
    return data | ({"parts": [to_data(part) for part in kernel.parts]} if kernel.parts else {})


def _class_named(name: str) -> Any:
    classes: list[Any] = [*FAMILIES.values(), Scaled, Normalised, Power, Sum, Product, OnColumns, Block, BlockMean]
    return {kind.name: kind for kind in classes}[name]


def from_data(data: dict[str, Any], trusted: Trusted = ()) -> Kernel:
    given = by_name(trusted)
    if data["name"] == Custom.name:
        with importing_only(given):
            return Custom(given.get(data["function"], str(data["function"])), **data["params"])
    kind, parts = _class_named(data["name"]), [from_data(part, given.values()) for part in data.get("parts", [])]
    kernel: Kernel = kind(tuple(parts)) if issubclass(kind, Combination) else kind(*parts, **data["params"])
    return kernel
