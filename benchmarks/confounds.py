"""On generated data whose truth is known: what is claimed of features beside confounds, and what removal leaves."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from benchmarks.measurement import print_header, print_row
from pipeline import nested_cv

ROWS, COLUMNS = 300, 20
AUC = {"metric": "roc_auc"}


@dataclass(frozen=True)
class Case:
    title: str
    keywords: dict[str, Any] = field(default_factory=dict)
    sites: int = 4
    curved: bool = False  # Whether the target has a curve and a step in the age, and a slope for each site.
    noise: float = 1.0  # Of the features.
    risk: float = 1.0  # How much the target follows the confounds.
    spreads: bool = True  # Whether that differs by site, which linear removal leaves.
    signal: float = 0.0
    binary: bool = False
    numbers: bool = False
    share: float = 1.0  # Of the seeds.

    def draw(self, seed: int) -> tuple[pd.DataFrame, Any]:
        """But for the `signal`, the features tell nothing about the target once the site and the age are known."""
        rng = np.random.default_rng(seed)
        site, age, hidden = rng.integers(self.sites, size=ROWS), rng.normal(size=ROWS), rng.normal(size=ROWS)
        of_age = age**2 + (age > 0.5) + rng.normal(size=self.sites)[site] * age if self.curved else age
        risk = of_age + np.linspace(-1.5, 1.5, self.sites)[site]
        target = self.risk * risk + self.signal * hidden + rng.normal(size=ROWS)
        X = rng.normal(size=(self.sites, COLUMNS))[site] + np.outer(age, rng.normal(size=COLUMNS))
        X += self.noise * rng.normal(size=X.shape) * rng.uniform(0.7, 1.4, self.sites)[site, None] ** self.spreads
        X[:, :5] += np.outer(hidden, [1, -1, 1, -1, 1]) * bool(self.signal)
        X[:, -1] += risk * self.curved  # So that a rival which misses the curve would lose.
        frame = pd.DataFrame(rng.integers(2, size=X.shape) if self.binary else X).add_prefix("x")
        return frame.assign(age=age, site=site), target if self.numbers else target > np.median(target)


CASES = (
    Case("confounds only", AUC),
    Case("the same, with curves and interactions", AUC, curved=True),
    Case("the same, nearly without noise", AUC, curved=True, noise=0.1),
    Case("the same, 20 sites, logistic regression, by accuracy", {"learner": "logistic"}, sites=20, curved=True),
    Case("the same, a regression, by R²", {"metric": "r2"}, curved=True, numbers=True),
    Case("confounds that tell nothing of the target", AUC, risk=0),
    Case("confounds only, linear removal", AUC | {"deconfound": "linear"}, share=0.5),
    Case("the same, with equal spreads at all sites", AUC | {"deconfound": "linear"}, spreads=False, share=0.5),
    Case("confounds only, ComBat", AUC | {"deconfound": "combat"}, share=0.5),
    Case("a signal", AUC, signal=1.5, share=0.5),
    Case("a signal, linear removal", AUC | {"deconfound": "linear"}, signal=1.5, share=0.25),
    Case("a signal, ComBat", AUC | {"deconfound": "combat"}, signal=1.5, share=0.25),
    Case(
        "binary noise, linear removal, a forest, one repeat",
        AUC | {"deconfound": "linear", "learner": "forest", "repeats": 1},
        binary=True,
        share=0.25,
    ),
)


def measure(seeds: int, first: int = 0) -> None:
    print_header("The features carry", "Studies", "Score", "Alone", "Added", "“Adds”", "Control failed")
    for case in CASES:
        lines = []
        for seed in range(first, first + max(2, round(seeds * case.share))):
            with threadpool_limits(1):
                study = nested_cv(*case.draw(seed), confounds=["age", "site"], progress=False, **case.keywords)
            found = study.confounds
            assert found and found.added
            lines.append([study.score.mean, found.alone.mean, found.added.mean, found.added.low > 0, study.failure])
        frame = pd.DataFrame(lines)
        means = [f"{frame[at].mean():.3f} ± {frame[at].sem():.3f}" for at in range(3)]
        failed = str(frame[4].notna().sum()) if "deconfound" in case.keywords else ""
        print_row([case.title, str(len(frame)), *means, str(frame[3].sum()), failed])
