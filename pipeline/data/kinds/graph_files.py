"""`dataset=graphs`: a folder or zip file in the TU format."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from pipeline.data.cells import Notation
from pipeline.data.dataset import Dataset
from pipeline.data.kinds.batch import Batch, Remarks
from pipeline.data.layout import Layout
from pipeline.data.readers import ReadOptions, tu
from pipeline.data.roles import Instructions, Roles, label_table
from pipeline.data.sample import Numbers
from pipeline.errors import UserError
from pipeline.objects import Graphs


def load(name: str, path: Path, options: ReadOptions, asked: Instructions) -> Dataset:
    graphs, table = tu.read(path, regression=isinstance(asked.task, Numbers))
    if tu.LABEL not in table.names:
        raise UserError(
            f"{path} has no file that ends in {tu.CLASSES}, nor one number per graph in {tu.TARGETS}, "
            "so there is nothing to learn."
        )
    asked = replace(asked, target=tu.LABEL, decimal=".")
    dataset = label_table(name, table, asked, Roles.of(table, asked, has_features=False))
    layout = Layout([tu.NUMBER], target=tu.LABEL, kind=Graphs.kind, merged=dataset.merged)
    return replace(dataset, sample=replace(dataset.sample, X=graphs[dataset.rows], layout=layout))


def read_new(layout: Layout, path: Path, options: ReadOptions, remarks: Remarks) -> Iterator[Batch]:
    yield Batch(*tu.read(path, regression=options.regression), Notation())
