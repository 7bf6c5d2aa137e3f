"""Whether the columns are those that the user has in mind."""

from dataclasses import replace

from pipeline.data.inspection.evidence import Evidence
from pipeline.data.kinds.vector_files import looks_transposed
from pipeline.data.questions import ask
from pipeline.data.roles import LISTS, SPECIAL, setting_of
from pipeline.errors import listed
from pipeline.support.messages import Message, Setting


def transposed(evidence: Evidence) -> None:
    settings = evidence.config.dataset
    is_open = settings.name == "file" and settings.transpose is None and settings.target is None
    if is_open and looks_transposed(evidence.table, None):
        ask(
            f"The target, column {evidence.target!r}, looks like one more example.",
            ("each column is one example and each row a feature", Setting("dataset.transpose", True)),
            ("it is what you want to predict", Setting("dataset.target", evidence.target)),
        )


def positions(evidence: Evidence) -> None:
    """A whole number is a position, but it may also be the name of another column."""
    table, flat = evidence.table, evidence.config.flat()
    for key in ("target", *SPECIAL, "by", *LISTS):
        setting = setting_of(key)
        if key == "target" and evidence.config.dataset.labels:
            continue  # It chooses among the columns of that file.
        given = listed(flat[setting.key])
        numbers = [one for one in given if isinstance(one, int) and str(one) in table.positions]
        if doubtful := [number for number in numbers if table.find(number, key) != str(number)]:
            by_position = [table.find(one, key) if one in doubtful else one for one in given]
            by_name = [str(one) if one in doubtful else one for one in given]
            first, second = (replace(setting, value=one if key in LISTS else one[0]) for one in (by_position, by_name))
            ask(
                f"{doubtful[0]} is the position of column {table.find(doubtful[0], key)!r}, and the name of another.",
                ("you mean the position", Message("write ", first)),
                ("you mean the name", Message("write ", second)),
            )
