"""What result.json says of the columns' importance."""

from typing import Any, Self

from pipeline.results.files import plain
from pipeline.results.formats import Logged, Part
from pipeline.selection.importance import IN_MODEL, SHUFFLES, Importance

TOP_COLUMNS, LOGGED_COLUMNS = 20, 10
OF_MARGIN = 0.1  # A loss below this share of the margin is too small to matter, however certain it is.


class ColumnFacts(Part):
    """A line of importance.csv."""

    feature: str
    importance: float
    low: float
    high: float
    selected_share: float | None = None
    weight: float | None = None
    weight_norm: float | None = None
    relevance: float | None = None


class ImportanceFacts(Logged):
    shuffles: int
    columns: int
    clear: int  # The final model's columns whose interval lies above `least`.
    stability: float | None
    top: list[ColumnFacts]  # Of the final model's columns.
    least: float = 0.0
    unused: int = 0  # By the final model.

    @classmethod
    def of(cls, found: Importance, margin: float) -> Self:
        table, least = found.table, OF_MARGIN * margin
        used = table[table[IN_MODEL]] if IN_MODEL in table and table[IN_MODEL].any() else table
        return cls(
            shuffles=SHUFFLES,
            columns=len(table),
            clear=int((used["low"] > least).sum()),
            stability=found.stability,
            top=[ColumnFacts(**line) for line in plain(used.head(TOP_COLUMNS).to_dict("records"))],
            least=least,
            unused=len(table) - len(used),
        )

    def metrics(self) -> dict[str, Any]:
        top = {one.feature: one.importance for one in self.top[:LOGGED_COLUMNS]}
        return {"importance": top, "selection_stability": self.stability}
