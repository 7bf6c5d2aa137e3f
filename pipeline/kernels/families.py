"""Kernel families by name, each with its default grid, and which of them suit which data."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from pipeline.errors import UserError, check_choice
from pipeline.kernels.custom import Custom
from pipeline.kernels.graph_kernels import ShortestPath, WeisfeilerLehman
from pipeline.kernels.kernel import Kernel, Normalised
from pipeline.kernels.precomputed import Precomputed
from pipeline.kernels.set_kernels import EmbeddingRBF, MeanEmbedding, SetKernel
from pipeline.kernels.string_kernels import Spectrum, Subsequence
from pipeline.kernels.vector_kernels import RBF, Hellinger, Laplace, Linear, Polynomial, RationalQuadratic
from pipeline.objects import VECTORS, GramRows
from pipeline.support.messages import Setting

AUTO = "auto"
DEFAULT_SCALES = (0.125, 0.25, 0.5, 1, 2, 4)

# What `auto` tries, in its order of preference among equal scores. A change here would change every stored `auto` run
# when it is reproduced. Hellinger is absent, since only the user can know that rows are histograms.
AUTOMATIC = (
    *("linear", "polynomial", "rbf", "rational_quadratic"),
    *("spectrum", "subsequence", "weisfeiler_lehman", "shortest_path"),
    *("mean_embedding", "embedding_rbf", "precomputed"),
)
FAMILIES: dict[str, Kernel] = {
    kernel.family: kernel
    for kernel in (
        Linear(),
        Polynomial(degree=(2, 3, 4), offset=(0, 1)),
        RBF(scale=DEFAULT_SCALES),
        RationalQuadratic(scale=DEFAULT_SCALES),
        Laplace(scale=(0.25, 0.5, 1, 2, 4, 8)),
        Hellinger(),
        Spectrum(k=(2, 3, 4, 5)).normalised(),
        Subsequence(k=(2, 3, 4)).normalised(),
        WeisfeilerLehman(h=(1, 2, 3, 4, 5)).normalised(),
        ShortestPath().normalised(),
        MeanEmbedding(RBF(scale=DEFAULT_SCALES)).normalised(),
        EmbeddingRBF(RBF(scale=(0.5, 1, 2)), scale=(0.5, 1, 2)),
        Precomputed(),
    )
}


def family(name: str, settings: Mapping[str, Any]) -> Kernel:
    """A family with its default grid, changed by `settings`: its parameters, `base`, `columns` and `normalise`."""
    check_choice("kernel", name, FAMILIES)
    kernel, settings = _bare(FAMILIES[name]), dict(settings)
    if isinstance(kernel, SetKernel) and "base" in settings:
        kernel = replace(kernel, base=settings.pop("base"))
    options = {"normalise": isinstance(FAMILIES[name], Normalised)}
    options |= {key: settings.pop(key) for key in ("columns", "normalise") if key in settings}
    return decorated(kernel.with_params(settings), **options)


def decorated(kernel: Kernel, columns: Any = None, normalise: Any = False) -> Kernel:
    if not isinstance(normalise, bool):
        raise UserError(f"A kernel's normalise must be true or false, not {normalise!r}.")
    kernel = kernel if columns is None else kernel.on(columns)
    return kernel.normalised() if normalise else kernel


def keys_of(name: str) -> set[str]:
    """What `family` takes as settings."""
    kernel = _bare(FAMILIES[name])
    keys = set(kernel.own_settings()) | ({"normalise"} if not kernel.suits(GramRows.kind) else set())
    if isinstance(kernel, MeanEmbedding):  # Its parameters are those of its base.
        keys = keys.union(*(other.settings() for other in FAMILIES.values() if other.suits(VECTORS)))
    if isinstance(kernel, SetKernel):
        return keys | {"base", "columns"}
    return keys | {"columns"} if kernel.suits(VECTORS) else keys


def automatic(kind: str, names: Sequence[str] | None = None, settings: Mapping[str, Any] | None = None) -> list[Kernel]:
    """The families to choose among. Each gets those of the `settings` that it has."""
    names, settings = names or [name for name in AUTOMATIC if FAMILIES[name].suits(kind)], settings or {}
    kernels, used = [], set[str]()
    for name in names:
        check_choice(Setting("kernel.families"), name, FAMILIES)
        own = {key: value for key, value in settings.items() if key in keys_of(name)}
        kernels.append(family(name, own))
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
    return [name for name, kernel in FAMILIES.items() if kernel.suits(kind)]


def check_suits(kernel: Kernel, kind: str) -> None:
    if not kernel.suits(kind):
        data = "a Gram matrix" if kind == GramRows.kind else kind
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
    bare = type(_bare(family(name, {})))()
    return bare.normalised() if isinstance(FAMILIES[name], Normalised) else bare


def _bare(kernel: Kernel) -> Kernel:
    return kernel.kernel if isinstance(kernel, Normalised) else kernel
