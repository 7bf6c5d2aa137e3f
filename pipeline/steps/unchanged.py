"""The step that takes the place of our preprocessing where the user's own does it all."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, Self

from pipeline.data.layout import Layout
from pipeline.data.sample import Sample
from pipeline.errors import UserError
from pipeline.objects import TableRows
from pipeline.objects.collection import dense
from pipeline.steps.step import Destination, Input, Step, Stored, Transform
from pipeline.support.messages import Either, Message, Setting

AS_GIVEN = Setting("preprocess.as_given")


@dataclass(frozen=True)
class NoPreprocessing(Step):
    def fit(self, given: Input) -> Transform:
        return Unchanged(given.sample.layout)


@dataclass(frozen=True, eq=False)
class Unchanged(Transform):
    layout: Layout

    name = "unchanged"

    def transform(self, X: Any) -> Any:
        """Rows that exist only as an encoding, such as the points of a plot, become a table too."""
        return self.layout.as_given(dense(X)) if self.layout.given and not isinstance(X, TableRows) else X

    def places(self, column: int) -> Sequence[int]:
        return [column]

    @property
    def n_features(self) -> int:
        return len(self.layout.inputs)

    def stored(self) -> Stored:
        return Stored({}, {})

    @classmethod
    def from_stored(cls, stored: Stored, place: Destination) -> Self:
        return cls(place.layout)


@contextmanager
def naming_input(sample: Sample) -> Iterator[None]:
    """For a fit that may fail because it expected encoded features."""
    try:
        yield
    except UserError as error:
        if not isinstance(sample.X, TableRows):
            raise
        remedy = Message(" To have it imputed, encoded and scaled first, add ", replace(AS_GIVEN, value=False), ".")
        raise UserError(error.message, "\nIt got the table as it was given.", Either(remedy, "")) from error.__cause__


def probe_of(sample: Sample) -> Any:
    """As `Sample.probe`, in the form that the rows have. Texts cannot be made up, and real ones are not to be kept."""
    if not isinstance(sample.X, TableRows):
        return sample.probe()
    if sample.layout.unencoded:
        return None
    return sample.layout.as_given(dense(replace(sample, X=sample.X.matrix).probe()))
