"""Blocks: named sets of a table's features, each of which gets its own steps and its own kernel."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from pipeline.data.sample import Sample
from pipeline.data.table import Table
from pipeline.errors import UserError, listed
from pipeline.objects.catalogue import RowsWithObjects
from pipeline.support.messages import Setting

KEY, REST = Setting("dataset.blocks"), "other columns"
MOST_BLOCKS = 100
Named = Mapping[str, Sequence[int | str]]
NO_BLOCKS: Named = {}


def checked_blocks(given: Any) -> Named:
    if given is None:
        return {}
    blocks = {str(name): listed(columns) for name, columns in given.items()} if isinstance(given, Mapping) else {}
    if not blocks or not all(own and all(isinstance(one, int | str) for one in own) for own in blocks.values()):
        example = replace(KEY, value={"clinical": ["age", "sex"], "genes": ["g_*"]})
        raise UserError(KEY, " takes a list of columns for each name, as in ", example, ".")
    if len(blocks) > MOST_BLOCKS:
        raise UserError(KEY, f" has {len(blocks):,} blocks, and the limit is {MOST_BLOCKS}.")
    return blocks


def find_blocks(table: Table, named: Named, features: Sequence[str], objects: Collection[str]) -> dict[str, list[str]]:
    """Each feature is in one: its own if it holds objects, else the one that names it, its file's, or the rest."""
    if not (named or objects or table.blocks):
        return {}
    owners, plain = dict[str, str](), set(features) - set(objects)
    for block, columns in named.items():
        found = [name for column in columns for name in table.find_all(column, KEY) if name in plain]
        if not found or block in objects:
            problem = "has the name of a column that is a block by itself" if found else "has no ordinary feature"
            raise UserError(KEY, f": the block {block!r} {problem}.")
        if twice := next((name for name in found if owners.get(name, block) != block), None):
            raise UserError(KEY, f" puts column {twice!r} in both {owners[twice]!r} and {block!r}. Choose one.")
        owners |= dict.fromkeys(found, block)
    files = {name: f"{file} file" if file in objects else file for file, own in table.blocks.items() for name in own}
    blocks: dict[str, list[str]] = {block: [] for block in named}
    for name in features:
        blocks.setdefault(name if name in objects else owners.get(name) or files.get(name, REST), []).append(name)
    return blocks


def with_blocks(sample: Sample, blocks: Collection[str]) -> Sample:
    """Without the features of the others."""
    layout = sample.layout
    kept = np.flatnonzero(np.isin(layout.columns.blocks, list(blocks)) | layout.columns.is_confound)
    features, X = [layout.features[at] for at in kept], np.ascontiguousarray(sample.X[:, kept])
    layout = replace(
        layout,
        features=features,
        categories={name: layout.categories[name] for name in features if name in layout.categories},
        objects={name: kind for name, kind in layout.objects.items() if name in blocks},
        blocks={block: names for block, names in layout.blocks.items() if block in blocks},
    )
    if layout.objects:
        known = sample.X.catalogues
        X = RowsWithObjects.of(X, {place: known[at] for place, at in enumerate(kept.tolist()) if at in known})
    return replace(sample, X=X, layout=layout)
