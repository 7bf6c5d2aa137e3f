"""One look at new data, before any fit, for whatever would make its score untrue.

An inspector yields findings and asks questions. A finding is settings, which are stored with the run as if the user
had typed them. So stored configs are never inspected, and mean what they meant.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from pipeline.config import Config
from pipeline.data.dataset import Dataset
from pipeline.data.inspection.evidence import Evidence, Finding
from pipeline.data.questions import asking_together

Inspector = Callable[[Evidence], Iterable[Finding] | None]
Reader = Callable[[Config], Dataset]
# Each sees the table as the findings of those before it have left it.
OF_COLUMNS: list[Inspector] = []
OF_ROWS: list[Inspector] = []  # These need no table.


@asking_together()
def inspected(config: Config, read: Reader, *, rows: bool = True) -> tuple[Config, Dataset]:
    """The config with the findings' settings, and the data as it then reads."""
    dataset = read(config)
    if dataset.table is not None:
        config, dataset = _inspected_by(OF_COLUMNS, config, dataset, read)
    if rows:
        config, dataset = _inspected_by(OF_ROWS, config, dataset, read)
    return config, replace(dataset, table=None)


def _inspected_by(
    inspectors: Sequence[Inspector], config: Config, dataset: Dataset, read: Reader
) -> tuple[Config, Dataset]:
    for inspector in inspectors:
        for finding in list(inspector(Evidence(dataset, config)) or ()):
            before, config = config, config.changed(finding.settings)
            sentences = [*dataset.findings, finding.sentence]
            dataset = replace(dataset if config.dataset == before.dataset else read(config), findings=sentences)
    return config, dataset
