"""A strategy that the tests add: the average of the three best SVMs."""

from dataclasses import dataclass, replace

import numpy as np

from pipeline.learners.predictor import Predictor
from pipeline.learners.svm import SVM, SupportVectors
from pipeline.selection.grid import Grid
from pipeline.steps.chain import Stored


@dataclass(frozen=True, eq=False)
class Average(Predictor):
    members: list
    name = "average"

    def outputs(self, features):
        return np.mean([one.outputs(features) for one in self.members], axis=0)

    def predictions(self, outputs):
        return self.members[0].predictions(outputs)

    def class_decisions(self, outputs):
        return self.members[0].class_decisions(outputs)

    def pair_decisions(self, outputs):
        return outputs

    def stored(self):
        parts = [one.stored() for one in self.members]
        arrays = {f"{at}{name}": array for at, part in enumerate(parts) for name, array in part.arrays.items()}
        return Stored({"members": [part.description for part in parts]}, arrays)

    @classmethod
    def from_stored(cls, stored, *rest):
        def arrays(at):
            return {name[1:]: array for name, array in stored.arrays.items() if name[0] == str(at)}

        parts = [Stored(one, arrays(at)) for at, one in enumerate(stored.description["members"])]
        return cls([SupportVectors.from_stored(part, *rest) for part in parts])


class BestThree(Grid, SVM):
    name, title = "best_three", "the average of three SVMs"

    def train(self, search, table, workspace, sample):
        models = [search.fit(sample, line.candidate, workspace) for line in sorted(table.lines, key=table.gain)[-3:]]
        return replace(models[-1], predictor=Average([model.predictor for model in models]))

    @classmethod
    def account(cls, *about):
        return replace(super().account(*about), method=cls.title, plural=False)
