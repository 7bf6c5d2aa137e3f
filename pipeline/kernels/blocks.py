"""A kernel for each block of features, with a prior of its own, and their weighted mean."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from pipeline.kernels.computing.pairwise import Pairwise
from pipeline.kernels.kernel import Kernel, Sum, Wrapper, quietly
from pipeline.kernels.prior import Priors
from pipeline.kernels.tanimoto import Tanimoto
from pipeline.objects.collection import dense
from pipeline.support.arrays import Floats, Indices

EQUAL, LEARNED = "equal", "learned"
ALIGNED_ROWS = 500
DENSE_ABOVE = 0.25  # Of a block's cells. The steps give sparse rows if any block is sparse.


@dataclass(frozen=True, repr=False)
class Block(Wrapper):
    """One term of the mean."""

    weight: float = 1.0
    block: str = ""
    positions: tuple[int, ...] = ()
    mean_diagonal: float = 1.0  # On the training rows. The kernel is divided by it.
    is_dense: bool = True

    name = "block"
    structure = ("kernel", "block", "positions", "mean_diagonal", "is_dense")

    def __post_init__(self) -> None:
        object.__setattr__(self, "positions", tuple(self.positions))

    def select(self, X: Any) -> Any:
        selected = X[:, list(self.positions)]
        return np.ascontiguousarray(dense(selected)) if self.is_dense else sparse.csr_matrix(selected)

    @quietly
    def fill(self, pairs: Pairwise, rows: Indices, out: Floats) -> None:
        self.kernel.fill(pairs.mapped(self.block, self.select), rows, out)
        out *= self.weight / self.mean_diagonal

    @quietly
    def diagonal(self, pairs: Pairwise) -> Floats:
        return self.kernel.diagonal(pairs.mapped(self.block, self.select)) * (self.weight / self.mean_diagonal)

    def _prefixes(self) -> list[str]:
        return ["inner." if "weight" in self.kernel.settings() else ""]

    def __repr__(self) -> str:
        return f"{self.weight / self.mean_diagonal:.3g} * {self.kernel} on {self.block!r}"


class BlockMean(Sum):
    name = "block_mean"

    @property
    def weights(self) -> dict[str, float]:
        return {term.block: term.weight for term in self.terms if isinstance(term, Block)}

    @property
    def family(self) -> str:
        return " + ".join(dict.fromkeys(term.family for term in self.terms))

    def median_distance(self, priors: Priors) -> None:
        """Each block has its own."""

    def _prefixes(self) -> list[str]:
        return [f"{block}." for block in self.weights]


@dataclass(frozen=True, repr=False)
class ForEachBlock(Wrapper):
    """A candidate, from which a fold's rows make a `BlockMean`. Fingerprints get the Tanimoto kernel instead."""

    weights: Any = (EQUAL, LEARNED)
    blocks: tuple[str, ...] = ()
    fingerprints: tuple[str, ...] = ()

    name = "for_each_block"
    structure = ("kernel", "blocks", "fingerprints")

    def _kernel_for(self, block: str) -> Kernel:
        return Tanimoto() if block in self.fingerprints else self.kernel

    def base_matrices(self) -> set[Hashable]:
        return {(block, key) for block in self.blocks for key in self._kernel_for(block).base_matrices()}

    def resolved(self, priors: Priors) -> Any:
        terms = priors.remember((self.name, self.kernel), lambda: list(self._terms(priors)))
        weights = np.ones(len(terms))
        if self.weights == LEARNED and len(terms) > 1:
            alignments = np.array([priors.remember(term, partial(alignment, term, priors)) for term in terms])
            weights = alignments if alignments.any() else weights
        shares = (weights / weights.sum()).tolist()
        return BlockMean(tuple(replace(term, weight=one) for term, one in zip(terms, shares, strict=True) if one))

    def _terms(self, priors: Priors) -> Iterator[Block]:
        """A block in which these rows do not differ has none."""
        for block in priors.remember(self.name, lambda: _varying(priors)):
            own = priors.derived(block.block, block.select, f"block {block.block!r}")
            kernel = self._kernel_for(block.block).resolved(own)
            mean = np.average(kernel.diagonal(Pairwise(own.X, own.X)), weights=priors.weights)
            yield replace(block, kernel=kernel, mean_diagonal=float(mean) or 1.0)

    def fill(self, pairs: Pairwise, rows: Indices, out: Floats) -> None:
        raise TypeError("The blocks' kernels come from training rows.")

    def diagonal(self, pairs: Pairwise) -> Floats:
        raise TypeError("The blocks' kernels come from training rows.")

    def __repr__(self) -> str:
        return repr(self.kernel)


def _varying(priors: Priors) -> list[Block]:
    X, found = priors.X, []
    varies = dense(X.max(axis=0)).ravel() > dense(X.min(axis=0)).ravel()
    filled = X.getnnz(axis=0) / X.shape[0] if sparse.issparse(X) else np.ones(X.shape[1])
    for name, positions in priors.blocks().items():
        if varies[positions].any() or not varies.any():
            is_dense = bool(filled[positions].mean() > DENSE_ABOVE)
            found.append(Block(Tanimoto(), block=name, positions=tuple(positions.tolist()), is_dense=is_dense))
    return found


def alignment(term: Block, priors: Priors) -> float:
    """Cortes, Mohri and Rostamizadeh's centred alignment with the target, or 0 if that is negative.

    The diagonal is left out, since by it any kernel agrees with any target.
    """
    rows = priors.subset(ALIGNED_ROWS)
    X, targets = term.select(priors.X[rows]), priors.targets()[rows]
    gram = term.kernel.matrix(X, X)
    np.fill_diagonal(gram, 0)
    # Székely and Rizzo's centring, which has no bias.
    sums, size = gram.sum(axis=1) / max(len(rows) - 2, 1), len(rows)
    gram += sums.sum() / max(size - 1, 1) - sums - sums[:, None]
    np.fill_diagonal(gram, 0)
    targets = targets - targets.mean(axis=0)
    agreement, length = np.sum(targets * (gram @ targets)), np.linalg.norm(gram)
    return float(agreement / length) if agreement > 0 and np.isfinite(length) else 0.0
