"""What a fitted model is made of, and its way from rows to answers. `Model` adds what a user calls."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import special

from pipeline.data.decimals import Decimals
from pipeline.data.encoding import encode_table, notation_in_python
from pipeline.data.layout import Layout
from pipeline.data.python_input import check_finite
from pipeline.data.sample import Sample, Target
from pipeline.data.typed import table_of
from pipeline.errors import UserError
from pipeline.learners.background import Background
from pipeline.learners.conformal import Band, Clues, LabelSets
from pipeline.learners.familiarity import Familiarity
from pipeline.learners.learner import Candidate, Diagnostics, Fitted, Learner
from pipeline.learners.predictor import Predictor
from pipeline.learners.profile import Profile, Watch
from pipeline.learners.training import TrainingSet
from pipeline.objects import Objects, rows_of
from pipeline.steps.chain import Chain
from pipeline.support.arrays import Floats
from pipeline.support.workspace import Workspace
from pipeline.tasks import find_task
from pipeline.tasks.calibration import SMALLEST, Calibration, probabilities
from pipeline.tasks.operating_point import Cutoff
from pipeline.tasks.task import HIGH, LOW, REMOTENESS, SET, UNUSUAL, Marks, joined_marks

PREDICTION = "prediction"
# The columns that each part adds to a prediction. The field and the entry of model.json have the part's name.
MARKS_BY_PART = {"band": (LOW, HIGH), "label_sets": (SET,), "familiarity": (UNUSUAL,)}


@dataclass(frozen=True, eq=False, repr=False)
class ModelCore:
    learner: str
    classes: NDArray[Any]  # Empty for regression.
    layout: Layout
    steps: Chain
    predictor: Predictor
    params: dict[str, Any]  # For an SVM: C, any ε, and the kernel's parameters as absolute values beside `scale`.
    diagnostics: Diagnostics
    calibration: Calibration | None = None
    cutoff: Cutoff | None = None
    profile: Profile | None = None  # Of the training rows. Only a final model has one.
    task: str = field(kw_only=True)
    # Models of a study have these, unless an earlier version made them.
    familiarity: Familiarity | None = field(default=None, kw_only=True)
    band: Band | None = field(default=None, kw_only=True)
    label_sets: LabelSets | None = field(default=None, kw_only=True)
    background: Background | None = field(default=None, kw_only=True)
    positive: int = field(default=1, kw_only=True)  # With two classes: the one that an explanation is about.

    @classmethod
    def trained(cls, learner: Learner, train: TrainingSet, candidate: Candidate, workspace: Workspace) -> Self:
        return cls.of(learner, train, learner.fit(train, candidate, workspace))

    @classmethod
    def of(cls, learner: Learner, train: TrainingSet, fitted: Fitted) -> Self:
        predictor, params, diagnostics = fitted
        if caught := [remark for transform in train.steps.transforms for remark in transform.caught]:
            diagnostics = replace(diagnostics, remarks=[*diagnostics.remarks, *caught])
        sample, layout = train.sample, train.steps.narrowed_layout
        return cls(learner.name, sample.classes, layout, train.steps, predictor, params, diagnostics, task=sample.task)

    def finished(self, training: Sample) -> Self:
        """For use: with no tie to the other training objects, and with summaries of the training rows."""
        background = Background.summarising(training, self.steps)
        return replace(self, predictor=self.predictor.detached(), profile=Profile.of(training), background=background)

    @property
    def target(self) -> Target:
        return find_task(self.task).target

    @property
    def coverage(self) -> float | None:
        """The level of its intervals or sets."""
        return found.level if (found := self.band or self.label_sets) else None

    @property
    def boundary_log_odds(self) -> float:
        """With two classes and probabilities: the later class's log-odds at which the prediction changes."""
        if self.cutoff is None:
            return 0.0
        log_odds = float(special.logit(np.clip(self.cutoff.threshold, SMALLEST, 1 - SMALLEST)))
        return log_odds if self.cutoff.positive else -log_odds

    def watch(self) -> Watch:
        return Watch(self.profile, self.layout)

    def encoded(self, X: Any, watch: Watch | None = None, start: int = 0, decimals: Decimals | None = None) -> Any:
        """Rows that have been `checked`. `start` is the first one's number."""
        if isinstance(X, pd.DataFrame):
            table = table_of(X, "The DataFrame", start)
            notation = notation_in_python(self.layout, table, decimals or self.layout.decimals())
            X = encode_table(self.layout, table, notation, watch.surprises if watch else None, X)
        elif not isinstance(X, Objects):
            check_finite(X := X.astype(np.float64), self.layout, allow_missing=True, first_row=start)
        if watch:
            watch.see(X)
        return X

    def in_blocks(self, X: Any, watch: Watch | None = None) -> Iterator[Floats]:
        """The predictor's outputs, for encoded rows or a DataFrame. Working memory does not grow with the rows."""
        return (outputs for *_, outputs in self._through(X, watch))

    def _through(self, X: Any, watch: Watch | None) -> Iterator[tuple[Any, Any, Floats]]:
        """Each block as it is encoded, after the steps, and as outputs."""
        step, known = self.predictor.block_length(X, self.steps.n_features), self.predictor.known_rows()
        if isinstance(known, Objects):
            known.check_comparable(X)
        decimals = self.layout.decimals()
        for start in range(0, X.shape[0], step):
            rows = (X.iloc if isinstance(X, pd.DataFrame) else X)[start : start + step]
            block = self.encoded(rows, watch, start, decimals)
            outputs = self.predictor.outputs(features := self.steps.transform(block))
            if not np.isfinite(outputs).all():
                row = start + np.isfinite(outputs).all(axis=0).argmin()
                raise UserError(f"The model overflows on row {row}: its values are far outside the training data.")
            yield block, features, outputs

    def decide(self, encoded: Any, watch: Watch | None = None) -> tuple[NDArray[Any], Floats | None]:
        """For encoded rows: positions in `classes` or numbers, and any decision values as [class, row]."""
        blocks = self.in_blocks(encoded, watch)
        parts = [(self.predictions(outputs), self.class_decisions(outputs)) for outputs in blocks]
        ranked = [decisions for _, decisions in parts if decisions is not None]
        return np.concatenate([codes for codes, _ in parts]), np.hstack(ranked) if ranked else None

    def assess(self, encoded: Any, watch: Watch | None = None) -> tuple[NDArray[Any], Floats | None, Marks]:
        """As `decide`, with how sure the model is of each row."""
        parts = []
        for block, features, outputs in self._through(encoded, watch):
            predicted, decisions = self.predictions(outputs), self.class_decisions(outputs)
            parts.append((predicted, decisions, marks := self._marks(block, features, predicted, decisions)))
            if watch and UNUSUAL in marks:
                watch.see_unusual(block, marks[UNUSUAL])
        answers, ranked, every = zip(*parts, strict=True)
        return np.concatenate(answers), None if ranked[0] is None else np.hstack(ranked), joined_marks(every)

    def _marks(self, encoded: Any, features: Any, predicted: NDArray[Any], decisions: Floats | None) -> Marks:
        marks, clues = dict[str, Any](), Clues(predicted, np.empty((0, len(predicted))), None)
        if known := self.familiarity:
            distances = known.summary.distances(features := known.features(encoded, features))
            marks[REMOTENESS] = known.remoteness(distances)
            marks[UNUSUAL] = known.are_unusual(marks[REMOTENESS], encoded, self.layout)
            clues = Clues(predicted, distances / known.far[:, None], features)
        if self.band:
            half = self.band.half_widths(clues)
            marks |= {LOW: predicted - half, HIGH: predicted + half}
        if self.label_sets and decisions is not None:
            marks[SET] = self.label_sets.labels(probabilities(decisions), predicted, list(map(str, self.classes)))
        return marks

    def predictions(self, outputs: Floats) -> NDArray[Any]:
        if self.calibration is None:
            return self.predictor.predictions(outputs)
        if self.cutoff is not None:
            return self.cutoff.predictions(self._ranked(outputs))
        return self.calibration.predictions(self._ranked(outputs))

    def class_decisions(self, outputs: Floats) -> Floats | None:
        if self.calibration is None:
            return self.predictor.class_decisions(outputs)
        return self.calibration.class_decisions(self.predictor.pair_decisions(outputs), len(self.classes))

    def _ranked(self, outputs: Floats) -> Floats:
        if (decisions := self.class_decisions(outputs)) is None:
            raise UserError("This model's estimator gives labels alone, so it has no decision values.")
        return decisions

    def explained_outputs(self, outputs: Floats) -> Floats:
        """[output, row]: the number, or for each class its probability, else its decision value, else 1 or 0."""
        if not len(self.classes):
            return self.predictions(outputs)[None]
        if (decisions := self.class_decisions(outputs)) is None:
            return np.asarray(self.predictions(outputs) == np.arange(len(self.classes))[:, None], np.float64)
        return probabilities(decisions) if self.calibration else decisions

    def labels(self, predicted: NDArray[Any]) -> NDArray[Any]:
        """What `decide` predicts, as the user knows it."""
        return self.target.decode(predicted, self.classes)

    @property
    def output_columns(self) -> list[str]:
        parts = [part for part in MARKS_BY_PART if getattr(self, part)]
        return output_columns(self.classes if self.calibration else (), parts)

    def columns(self, predicted: NDArray[Any], decisions: Floats | None, marks: Marks) -> dict[str, NDArray[Any]]:
        """What `assess` gives, as the user gets it."""
        found = {PREDICTION: self.labels(predicted), **marks}
        if self.calibration and decisions is not None:
            found |= dict(zip(probability_columns(self.classes), probabilities(decisions), strict=True))
        return {name: found[name] for name in self.output_columns}

    def count_foreign(self, X: Any) -> Counter[str]:
        """How many new objects are unlike all that it knows, by what is odd about them."""
        known = self.predictor.known_rows()
        return Counter({} if known is None else rows_of(known).count_foreign(rows_of(X)))


def probability_columns(classes: Iterable[Any]) -> list[str]:
    return [f"probability_{label}" for label in classes]


def output_columns(calibrated_classes: Iterable[Any], parts: Collection[str]) -> list[str]:
    """Those of `predict`, `predict_frame` and a served model, in their order."""
    marks = (name for part, names in MARKS_BY_PART.items() if part in parts for name in names)
    return [PREDICTION, *probability_columns(calibrated_classes), *marks]
