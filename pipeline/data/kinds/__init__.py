"""From files to examples, for each kind of data. Every module has `load` for training and `read_new` for later."""

from collections.abc import Iterator
from pathlib import Path
from typing import Protocol

from pipeline.data.dataset import Dataset
from pipeline.data.kinds import gram_files, graph_files, set_files, string_files, vector_files
from pipeline.data.kinds.batch import Batch, Remarks
from pipeline.data.layout import Layout
from pipeline.data.readers import ReadOptions
from pipeline.data.roles import Instructions


class Kind(Protocol):
    def load(self, name: str, path: Path, options: ReadOptions, asked: Instructions) -> Dataset: ...

    def read_new(self, layout: Layout, path: Path, options: ReadOptions, remarks: Remarks) -> Iterator[Batch]: ...


KINDS: dict[str, Kind] = {
    "vectors": vector_files,
    "strings": string_files,
    "graphs": graph_files,
    "sets": set_files,
    "gram": gram_files,
}
