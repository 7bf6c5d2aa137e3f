"""Kernel families by name, each with its default grid, and which of them suit which data."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from pipeline.errors import UserError, check_choice
from pipeline.kernels.custom import Custom
from pipeline.kernels.kernel import FAMILIES, Kernel
from pipeline.kernels.set_kernels import MeanEmbedding, SetKernel
from pipeline.objects import VECTORS, GramRows, kind_in_words
from pipeline.support.messages import Setting

AUTO = "auto"
# By family, in place of today's default grids. A stored run has those that it was made with.
DefaultGrids = Mapping[str, Mapping[str, Any]] | None


def family(name: str, settings: Mapping[str, Any], grids: DefaultGrids = None) -> Kernel:
    """A family with its default grid, changed by `settings`: its parameters, `base`, `columns` and `normalise`."""
    check_choice("kernel", name, FAMILIES)
    grid, settings = dict(_default_grid(name, grids)), dict(settings)
    normalise = settings.pop("normalise", grid.pop("normalise", False))
    columns, kernel = settings.pop("columns", None), FAMILIES[name]().with_params(grid)
    if isinstance(kernel, SetKernel) and "base" in settings:
        kernel = replace(kernel, base=settings.pop("base"))
    return decorated(kernel.with_params(settings), columns, normalise)


def _default_grid(name: str, grids: DefaultGrids) -> Mapping[str, Any]:
    return (grids or {}).get(name, FAMILIES[name].default_grid)


def default_grids(kernels: Iterable[Kernel], grids: DefaultGrids = None) -> dict[str, Mapping[str, Any]]:
    """Those of the families in these kernels."""
    names = (part.name for kernel in kernels for part in kernel.walk())
    return {name: _default_grid(name, grids) for name in names if name in FAMILIES}


def decorated(kernel: Kernel, columns: Any = None, normalise: Any = False) -> Kernel:
    if not isinstance(normalise, bool):
        raise UserError(f"A kernel's normalise must be true or false, not {normalise!r}.")
    kernel = kernel if columns is None else kernel.on(columns)
    return kernel.normalised() if normalise else kernel


def keys_of(name: str) -> set[str]:
    """What `family` takes as settings."""
    kernel = FAMILIES[name]()
    keys = set(kernel.own_settings()) | ({"normalise"} if not kernel.suits(GramRows.kind) else set())
    if isinstance(kernel, MeanEmbedding):  # Its parameters are those of its base.
        keys = keys.union(*(FAMILIES[other]().settings() for other in suited_to(VECTORS)))
    if isinstance(kernel, SetKernel):
        return keys | {"base", "columns"}
    return keys | {"columns"} if kernel.suits(VECTORS) else keys


def automatic_families(kind: str, grids: DefaultGrids = None) -> list[str]:
    """What `auto` tries, in its order of preference among equal scores."""
    names = (grids or {}).get(AUTO, {}).get("families") or [name for name in FAMILIES if FAMILIES[name].automatic]
    return [name for name in names if name in suited_to(kind)]


def automatic(
    kind: str, names: Sequence[str] | None = None, settings: Mapping[str, Any] | None = None, grids: DefaultGrids = None
) -> list[Kernel]:
    """The families to choose among. Each gets those of the `settings` that it has."""
    names, settings = names or automatic_families(kind, grids), settings or {}
    kernels, used = [], set[str]()
    for name in names:
        check_choice(Setting("kernel.families"), name, FAMILIES)
        own = {key: value for key, value in settings.items() if key in keys_of(name)}
        kernels.append(family(name, own, grids))
        used |= own.keys()
    if unused := settings.keys() - used:
        key = min(unused)
        raise UserError(
            Setting(f"kernel.{key}"),
            " is used by none of the families that ",
            Setting("kernel", AUTO),
            f" tries: {', '.join(names)}.",
        )
    return kernels


def suited_to(kind: str) -> list[str]:
    return [name for name, kernel in FAMILIES.items() if kernel().suits(kind)]


def check_suits(kernel: Kernel, kind: str) -> None:
    if not kernel.suits(kind):
        data = kind_in_words(kind)
        raise UserError(f"The {kernel.family} kernel does not suit {data}. These do: {', '.join(suited_to(kind))}.")


def as_kernel(kernel: object) -> Kernel:
    """A kernel as it is, a family's name as that family with its default grid, and a function as a custom kernel."""
    if isinstance(kernel, Kernel):
        return kernel
    if callable(kernel) and not isinstance(kernel, type):
        return Custom(kernel)
    if not isinstance(kernel, str):
        raise UserError(f"kernel must be a name such as 'rbf' or an object such as RBF(), not {kernel!r}.")
    return family(kernel, {})


def without_grid(name: str) -> Kernel:
    """A family with its default parameters."""
    check_choice("kernel", name, FAMILIES)
    return decorated(FAMILIES[name](), normalise=FAMILIES[name].default_grid.get("normalise", False))


def title_of(family: str) -> str:
    """`rbf * linear` as it reads in a sentence."""
    titled = re.sub(r"\w+", lambda word: (word[0] in FAMILIES and FAMILIES[word[0]].title) or word[0], family)
    return titled.replace(" * ", " × ")
