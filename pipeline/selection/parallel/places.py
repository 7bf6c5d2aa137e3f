"""Where a study's tasks run. A task is a pure function of the design and a few small arguments."""

from collections.abc import Callable
from typing import Any

from pipeline.selection.design import Design


class Place:
    """This process. `threads` tasks are called at once."""

    def __init__(self, design: Design, threads: int) -> None:
        self.design, self.threads = design, threads

    def call(self, task: Callable[..., Any], *arguments: Any) -> Any:
        return task(self.design, *arguments)

    def call_in_steps(self, steps: int, advance: Callable[[], None], task: Callable[..., Any], *arguments: Any) -> Any:
        """For a task that takes `advance` as its last argument, and calls it so many times."""
        return self.call(task, *arguments, advance)
