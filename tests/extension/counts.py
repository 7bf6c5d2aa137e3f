"""A task that the tests add: counts, scored by Poisson deviance."""

from dataclasses import replace

import numpy as np
from scipy.special import xlogy

from pipeline.errors import UserError
from pipeline.tasks.regression import MAE, Regression
from pipeline.tasks.task import Metric


def deviances(prediction):
    y, mean = prediction.truth.y, np.maximum(prediction.predicted, 0.01)
    return 2 * (xlogy(y, y / mean) - y + mean)


def deviance(prediction):
    return float(np.average(deviances(prediction), weights=prediction.truth.weights))


DEVIANCE = Metric(
    "deviance",
    "Poisson deviance",
    deviance,
    highest=np.inf,
    larger_is_better=False,
    needs_every_class=False,
    is_mean=True,
    influences=lambda prediction: deviances(prediction) - deviance(prediction),
)


class Counts(Regression):
    name, default_metric, metrics = "counts", "deviance", {"deviance": DEVIANCE, "mae": MAE}
    words = replace(Regression.words, summary="counts", baseline="the mean count", verb="count")
    plots, beside_score = ("predicted", "residuals"), ("mae",)

    def check_learnable(self, sample):
        super().check_learnable(sample)
        if (sample.y < 0).any():
            raise UserError("A count cannot be negative.")
