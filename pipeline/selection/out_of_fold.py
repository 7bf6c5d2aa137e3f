"""What a selection's inner folds say about rows that they did not train on, and all that is fitted on that."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from pipeline.data.sample import Sample
from pipeline.learners.conformal import LabelSets
from pipeline.learners.model import Model
from pipeline.learners.predictor import LogProbabilities, NumericOutput
from pipeline.selection.class_shares import evened
from pipeline.selection.design import Design, Selection
from pipeline.selection.resampling import Split
from pipeline.support.arrays import Floats
from pipeline.tasks.calibration import Calibration, Scale, on_final_scale, probabilities
from pipeline.tasks.operating_point import Cutoff

SCALE_ROWS = 500
UNIT = Scale(np.zeros((1, 1)), np.ones((1, 1)))


class OutOfFold(NamedTuple):
    """For the test rows of one inner fold, in any task."""

    split: Split
    outputs: Floats  # [output, test row], as the predictor gives them.
    model: Model | None = None  # The one that gave them, if it was fitted for that and has a scale of its own.


def scores_of(design: Design, reader: LogProbabilities | NumericOutput, folds: Sequence[OutOfFold]) -> list[float]:
    """Of those that are scored."""
    task, metric, scored = design.task, design.search.metric, [fold for fold in folds if fold.split.scored]
    predictions = [
        task.prediction(design.truth_of(split), reader.predictions(outputs), reader.class_decisions(outputs))
        for split, outputs, _ in scored
    ]
    if not scored[0].split.pooled:
        return list(map(metric.compute, predictions))
    return list(task.parts_of_pooled(predictions, metric).tolist())


def calibrated(design: Design, selection: Selection, model: Model, folds: Iterable[OutOfFold]) -> Model:
    """With the probabilities, threshold and sets that the study asks for. If it asks for none, `folds` is not read."""
    search = design.search
    if not search.probability:
        return model
    tested, scaled, diagnostics = [], [], model.diagnostics
    for split, outputs, helper in folds:
        own = final = UNIT
        if helper is not None:
            known = split.train[design.sample.row_weights[split.train] > 0]  # Both models were trained on these.
            rows = np.sort(np.random.default_rng(search.recipe.seed).permutation(known)[:SCALE_ROWS])
            own, final = (_scale(one, design.sample.take(rows)) for one in (helper, model))
            diagnostics = diagnostics.counting(helper.diagnostics)
        tested.append(split.test)
        scaled.append(((helper or model).predictor.pair_decisions(outputs), own, final))
    decisions, truth = on_final_scale(scaled), evened(design.sample, tested)
    class_weights = search.recipe.class_weights(design.sample.labels_only().take(design.training_rows(selection)))
    fit = Calibration.with_one_slope if model.predictor.has_one_scale else Calibration.fit
    calibration = fit(decisions, truth, class_weights)
    cutoff = _cutoff(design, calibration, decisions, truth)
    sets = None
    if search.coverage:
        held_out = probabilities(calibration.class_decisions(decisions, len(truth.classes)))
        sets = LabelSets.fit(search.coverage, held_out, truth)
    return replace(model, diagnostics=diagnostics, calibration=calibration, cutoff=cutoff, label_sets=sets)


def _scale(model: Model, sample: Sample) -> Scale:
    decisions = [model.predictor.pair_decisions(outputs) for outputs in model.in_blocks(sample.X)]
    return Scale.of(np.hstack(decisions), sample.row_weights)


def _cutoff(design: Design, calibration: Calibration, decisions: Floats, truth: Sample) -> Cutoff | None:
    point, class_weights = design.search.operating_point, calibration.class_weights
    if len(truth.classes) > 2 or (point is None and not np.ptp(class_weights)):
        return None
    prediction = design.task.prediction(truth, truth.y, calibration.class_decisions(decisions, 2))
    return Cutoff.by_weights(prediction.positive, class_weights) if point is None else point.choose(prediction)
