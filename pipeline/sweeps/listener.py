"""What a sweep tells whoever runs it."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pipeline.data.dataset import Dataset

if TYPE_CHECKING:  # `predict` and the estimators import this, and are not to wait for matplotlib or the records.
    from pipeline.reporting.report import Report
    from pipeline.results.record import Record
    from pipeline.results.sweep_folder import SweepFolder


class Listener:
    """This one hears nothing."""

    def inform(self, text: str) -> None: ...

    def note(self, text: str) -> None:
        """A remark in passing."""

    def warn(self, text: str) -> None: ...

    def waiting(self, text: str) -> AbstractContextManager[Any]:
        return nullcontext()

    def reading(self) -> AbstractContextManager[Callable[[Path, float], None] | None]:
        """Yields what to tell the share of a file that has been read."""
        return nullcontext()

    def dataset_read(self, dataset: Dataset) -> None: ...

    def running(self, n_jobs: int) -> AbstractContextManager[Any]:
        """Around the next four."""
        return nullcontext()

    def job_started(self, number: int, name: str, steps: int) -> Callable[[], None]:
        """Returns what to call after each step."""
        return lambda: None

    def job_scored(self, record: "Record") -> None:
        """Its study has ended. Nothing of it is saved or drawn yet."""

    def jobs_launched(self, count: int) -> None:
        """In other processes, where only their ends are seen."""

    def job_ended(self, name: str, ended: int) -> None: ...

    def sweep_ended(self, sweep: "SweepFolder", report: "Report", store: str) -> None:
        """`store` is the address at which it was tracked."""
