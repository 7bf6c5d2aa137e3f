"""One cell's model, and the predictor that sends each row to its cell."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields
from typing import Any, ClassVar, Self

import numpy as np
from scipy import special

from pipeline.learners.kernel import one_vs_one
from pipeline.learners.kernel.expansion import block_length
from pipeline.learners.predictor import Frame, LogProbabilities, NumericPredictor, Predictor
from pipeline.learners.svm import RegressionVectors, SupportVectors
from pipeline.steps.chain import MISMATCH, Stored
from pipeline.strategies.local_svm.partition import Partition
from pipeline.support.arrays import Floats
from pipeline.support.trust import Trusted


@dataclass(frozen=True, eq=False)
class Cell:
    """Its outputs are log-probabilities, which unlike decision values mean the same in every cell, or a number.

    Before they are normalised they are `intercepts`, plus `slope` times its SVM's leads for the classes in `codes`.
    """

    rows: int
    intercepts: Floats
    svm: SupportVectors | None = None  # None where there is one class, or nothing to tell the rows apart by.
    codes: Sequence[int] = ()
    slope: float = 0.0
    params: dict[str, Any] | None = None  # The candidate that won.
    own_folds: bool = False  # Whether the study's inner folds could not tune it.

    def outputs(self, features: Any) -> Floats:
        if self.svm is None:
            return self.calibrated(np.empty((0, features.shape[0])))
        step = block_length(self.svm.machines.n_classes, 1)
        blocks = (self.svm.outputs(features[start : start + step]) for start in range(0, features.shape[0], step))
        if len(self.intercepts) == 1:
            return np.hstack(list(blocks))
        return self.calibrated(np.hstack([one_vs_one.leads(block, len(self.codes)) for block in blocks]))

    def calibrated(self, leads: Floats) -> Floats:
        values = np.repeat(self.intercepts[:, None], leads.shape[1], axis=1)
        values[list(self.codes)] += self.slope * leads
        return values if len(values) == 1 else np.asarray(special.log_softmax(values, axis=0))


@dataclass(frozen=True, eq=False)
class LocalClassifier(LogProbabilities, Predictor):
    partition: Partition
    cells: Sequence[Cell]

    name = "local_svm"
    vectors: ClassVar[type[SupportVectors]] = SupportVectors
    calibrates: ClassVar[bool] = True  # Whether each cell puts its SVM's values on a common scale.

    def outputs(self, features: Any) -> Floats:
        values = np.empty((len(self.cells[0].intercepts), features.shape[0]))
        with np.errstate(over="ignore", invalid="ignore"):  # Callers check that the result is finite.
            for number, rows in self.partition.divide(features).items():
                values[:, rows] = self.cells[number].outputs(features[rows])
        return values

    def block_length(self, X: Any, n_features: int) -> int:
        return super().block_length(X, max(n_features, len(self.cells[0].intercepts) ** 2 // 2))

    def facts(self) -> dict[str, Any]:
        svms = [cell.svm for cell in self.cells if cell.svm]
        return {
            "cells": len(self.cells),
            "constant_cells": len(self.cells) - len(svms),
            "cells_with_own_folds": sum(cell.own_folds for cell in self.cells),
            "cell_rows": np.quantile([cell.rows for cell in self.cells], [0, 0.5, 1], method="nearest").tolist(),
            "cell_support_vectors": sum(len(svm.support) for svm in svms),
        }

    def table(self) -> tuple[list[str], list[list[Any]]]:
        """The header and the lines of cells.csv. A cell with no SVM predicts a constant."""
        lines = [
            {"cell": number, "rows": cell.rows}
            | ({"classes": len(cell.codes)} if cell.codes else {})
            | ({"n_support": len(cell.svm.support), "median_distance": cell.svm.median_distance} if cell.svm else {})
            | (cell.params or {})
            for number, cell in enumerate(self.cells)
        ]
        header = list(dict.fromkeys(key for line in lines for key in line))
        return header, [list(map(line.get, header)) for line in lines]

    def stored(self) -> Stored:
        cells, arrays = [], {f"partition_{name}": array for name, array in asdict(self.partition).items()}
        for number, cell in enumerate(self.cells):
            svm = cell.svm.stored() if cell.svm else Stored({}, {})
            own = {field.name: getattr(cell, field.name) for field in fields(Cell)}
            cells.append(own | {"svm": svm.description, "intercepts": cell.intercepts.tolist()})
            arrays |= {f"cell{number}/{name}": array for name, array in svm.arrays.items()}
        return Stored({"cells": cells}, arrays)

    @classmethod
    def from_stored(cls, stored: Stored, frame: Frame, trusted: Trusted) -> Self:
        cells = []
        for number, cell in enumerate(stored.description["cells"]):
            svm, own = None, frame._replace(classes=frame.classes[cell["codes"]])
            if cell["svm"]:
                svm = cls.vectors.from_stored(Stored(cell["svm"], stored.under(f"cell{number}")), own, trusted)
            cells.append(Cell(**cell | {"svm": svm, "intercepts": np.array(cell["intercepts"], np.float64)}))
        partition = Partition(*(stored.arrays[f"partition_{field.name}"] for field in fields(Partition)))
        sizes: set[Any] = {cell.intercepts.shape for cell in cells}
        if not partition.fits(len(cells), frame.n_features) or sizes != {(len(frame.classes) or 1,)}:
            raise ValueError(MISMATCH)
        return cls(partition, cells)

    @classmethod
    def needs_trust(cls, description: dict[str, Any]) -> list[str]:
        svms = (cell["svm"] for cell in description["cells"] if cell["svm"])
        return list(dict.fromkeys(name for svm in svms for name in cls.vectors.needs_trust(svm)))


class LocalRegressor(NumericPredictor, LocalClassifier):
    name = "local_svr"
    vectors = RegressionVectors
    calibrates = False
