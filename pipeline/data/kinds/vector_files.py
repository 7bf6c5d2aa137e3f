"""`dataset=file`: each row of a table, or of sparse data, is a vector."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy import sparse

from pipeline.data.blocks import KEY as BLOCKS
from pipeline.data.blocks import NO_BLOCKS, Named, find_blocks
from pipeline.data.cells import as_text, is_number, text_of
from pipeline.data.checks import warn_of_giveaways, warn_of_strays
from pipeline.data.columns import FREE_TEXT, SMILES, Choices, Features, with_empty_explained
from pipeline.data.dataset import Dataset
from pipeline.data.encoding import encode_table, notation_of, with_names
from pipeline.data.given_columns import columns_except
from pipeline.data.joining import read_joined
from pipeline.data.kinds.batch import Batch, Remarks
from pipeline.data.label_files import IN_LABELS_FILE, WrongCount, with_labels
from pipeline.data.layout import Layout
from pipeline.data.names import is_category, is_site
from pipeline.data.object_columns import MOLECULES, TEXT, with_objects
from pipeline.data.readers import ReadOptions, libsvm, read_chunks, read_whole
from pipeline.data.roles import Column, Instructions, Roles, label_table, setting_of
from pipeline.data.table import SparseTable, Table
from pipeline.data.totals import TOTAL_WORD
from pipeline.errors import UserError
from pipeline.support.messages import Either, Message, Setting, listing, series

SPARSE_DENSITY = 0.25  # Above this, a dense matrix is faster and hardly larger.
LABEL_NAME = re.compile(r"(?i)class|labels?|target|y|diagnosis|outcome|group|condition|status|type|phenotype")
TRANSPOSE = Message(
    "If each column is one example and each row a feature, add ", Setting("dataset.transpose", True), "."
)


def load(name: str, path: Path, options: ReadOptions, asked: Instructions) -> Dataset:
    return interpret(name, read(path, options), options, asked)


def interpret(name: str, table: Table | SparseTable, options: ReadOptions, asked: Instructions) -> Dataset:
    if options.labels is not None:
        asked = replace(asked, target=None)  # It has chosen among the columns of that file.
    try:
        return assemble(name, table, asked)
    except UserError as error:
        if isinstance(table, SparseTable) or options.transpose or not looks_transposed(table, asked.target):
            raise
        raise UserError(error.message, " ", TRANSPOSE) from None


def read_new(layout: Layout, path: Path, options: ReadOptions, remarks: Remarks) -> Iterator[Batch]:
    for chunk in (
        [_all_sound(read_joined([path, *options.beside], options))] if options.beside else read_chunks(path, options)
    ):
        batch = unencoded(layout, chunk, remarks)
        if isinstance(chunk, Table) and TOTAL_WORD.fullmatch(word := text_of(chunk.columns[0][-1])):
            place = f"{chunk.line_word} {chunk.lines[-1]}"
            remarks.notes[f"{path}, {place} begins with {word!r}. It gets a prediction as any other row does."] = None
        yield batch._replace(X=encode_table(layout, batch.X, batch.notation, remarks.surprises))


def _all_sound(table: Table) -> Table:
    """Predictions stand in the order of the first file's rows, so none can be left out."""
    if flawed := table.sound(np.arange(len(table)))[1]:
        raise UserError(f"The first file has {series(flawed)}. Add or remove them, so that each row is complete.")
    return table


def read_unencoded(layout: Layout, path: Path, options: ReadOptions, remarks: Remarks) -> Batch:
    """A test file, whole. The batch's `X` is still a table."""
    table = read(path, options)
    if isinstance(table, Table) and options.skip_rows and layout.has_header and not table.has_header:
        raise UserError(
            Setting("dataset.skip_rows"),
            f" applies to {table.origin} too, and skips its header. Give both the same form.",
        )
    return unencoded(layout, table, remarks)


def unencoded(layout: Layout, table: Table | SparseTable, remarks: Remarks) -> Batch:
    if isinstance(table, SparseTable):
        return Batch(table, table.table, layout.notation)
    remarks.note_header(layout, table)
    table = with_names(layout, table)
    return Batch(table, table, notation_of(layout, table, remarks.decimals))


def read(path: Path, options: ReadOptions) -> Table | SparseTable:
    table = read_joined([path, *options.beside], options) if options.beside else read_whole(path, options)
    if options.labels is None:
        return table
    if isinstance(table, SparseTable):
        return replace(table, table=with_labels(Table(table.origin, [], [], table.table.lines), options))
    try:
        return with_labels(table, options)
    except WrongCount as error:
        if options.transpose:
            raise
        raise UserError(error.message, " ", TRANSPOSE) from None


def assemble(name: str, table: Table | SparseTable, asked: Instructions) -> Dataset:
    dataset = _from_sparse(name, table, asked) if isinstance(table, SparseTable) else _from_table(name, table, asked)
    dataset.warnings.extend([*warn_of_giveaways(dataset.sample), *warn_of_strays(dataset.sample)])
    return dataset


class OnlyMolecules(UserError):
    """Nothing else is there to learn from, so the inspection sets the key."""

    def __init__(self, origin: str, column: int | str) -> None:
        self.setting = Setting("dataset.molecules", column)
        super().__init__(f"{origin} has only SMILES to learn from. Add ", self.setting, ".")


def with_features(dataset: Dataset, table: Table, roles: Roles, blocks: Named = NO_BLOCKS) -> Dataset:
    """`table` holds the rows to encode."""
    named, confounds = roles.named, list(dict.fromkeys(roles.named.get("confounds", [])))
    codes = [name for name in confounds if (is_site(name) or is_category(name)) and name not in named.get("keep", [])]
    kept, categorical = [*named.get("keep", []), *confounds], [*named.get("categorical", []), *codes]
    choices = Choices(kept, categorical, named.get("drop", []))
    features = Features(table, roles.notation, roles.decimals, choices)
    X, layout = features.encode(roles.others)
    left_out = features.left_out | dict.fromkeys(choices.drop, "dropped")
    objects = {roles.special[kind]: kind for kind in (MOLECULES, TEXT) if kind in roles.special}
    X, names = with_objects(X, table, objects), [*layout.features, *objects]
    if empty := [name for name in confounds if name not in names]:
        raise UserError(setting_of("confounds"), f" names column {empty[0]!r}, which is empty.")
    if not (shown := [name for name in names if name not in confounds]):
        raise _nothing_to_learn_from(table, left_out | dict.fromkeys(confounds, "a confound"))
    in_blocks = find_blocks(table, blocks, shown, objects)
    layout = replace(layout, features=names, objects=objects, blocks=in_blocks, confounds=confounds)
    warnings, notes = list(dataset.warnings), [*dataset.notes, *features.notes]
    if layout.units:
        notes.append(f"Numbers with a unit: {listing([f'{name} ({unit})' for name, unit in layout.units.items()])}.")
    if layout.thousands:
        notes.append(f"Thousands marks in {listing(layout.thousands)}.")
    source = [name for name in layout.source if table.asides.get(name) != IN_LABELS_FILE or name in choices.keep]
    layout = replace(layout, source=source, target=roles.target, merged=dataset.merged)
    sample = replace(dataset.sample, X=X, layout=layout)
    unused = columns_except(table, {*layout.features, roles.target})
    return replace(dataset, sample=sample, left_out=left_out, notes=notes, warnings=warnings, unused=unused)


def _nothing_to_learn_from(table: Table, left_out: dict[str, str]) -> UserError:
    if len(smiles := [column for column, reason in left_out.items() if reason == SMILES]) == 1:
        return OnlyMolecules(table.origin, table.reference(smiles[0]))
    reasons = listing([f"{column} ({reason})" for column, reason in left_out.items()])
    problem = f"No column of {table.origin} is left to learn from: {reasons}. "
    if texts := [column for column, reason in left_out.items() if reason == FREE_TEXT]:
        return UserError(
            problem, "To learn from its words, add ", Setting("dataset.text", table.reference(texts[0])), "."
        )
    sequences = Either(Message("; or, for sequences, use ", Setting("dataset", "strings")), "")
    return UserError(problem, "See ", Setting("dataset.keep"), sequences, ".")


def _from_table(name: str, table: Table, asked: Instructions) -> Dataset:
    table.check_split()
    roles = Roles.of(table, asked)
    dataset = label_table(name, table, asked, roles)
    assert dataset.table is not None
    dataset = with_features(dataset, dataset.table, roles, asked.blocks)
    return replace(dataset, left_out=with_empty_explained(dataset.left_out, table, roles.target, roles.notation))


def _from_sparse(name: str, data: SparseTable, asked: Instructions) -> Dataset:
    table = data.table
    if libsvm.serials_of_gram(data) is not None:
        raise UserError(
            f"{data.origin} is a precomputed kernel: feature 0 numbers the rows, and the rest is their Gram matrix. "
            "Read it with ",
            Setting("dataset", "gram"),
            ".",
        )
    if not table.names:
        raise UserError(f"{data.origin} has no labels. Name a file of them with ", Setting("dataset.labels"), ".")
    if asked.blocks or asked.text is not None or asked.molecules is not None:
        named = BLOCKS if asked.blocks else setting_of(MOLECULES if asked.text is None else TEXT)
        raise UserError(named, f" names columns, but {data.origin} has only a label and numbered features.")
    if asked.target == 0:
        asked = replace(asked, target=table.target)
    for key, columns in asked.columns().items():
        if key in ("drop", "keep", "confounds") or any(not isinstance(c, str) or c not in table.names for c in columns):
            raise UserError(
                setting_of(key), f" names a column, but {data.origin} has only a label and numbered features."
            )
    roles = Roles.of(table, asked, has_features=False)
    dataset = label_table(name, table, asked, roles)
    first = int(not (data.matrix.indices == 0).any()) if data.first_index is None else data.first_index
    features = list(map(str, range(first, data.matrix.shape[1])))
    if not features:
        raise UserError(f"{data.origin} has labels, but no features.")
    layout = Layout(features, notation=roles.notation, first_index=first, merged=dataset.merged)
    X = sparse.csr_matrix(encode_table(layout, data)[dataset.rows])
    X = X.toarray() if X.nnz > SPARSE_DENSITY * np.prod(X.shape) else X
    return replace(dataset, sample=replace(dataset.sample, X=X, layout=layout))


def looks_transposed(table: Table, target: Column | None) -> bool:
    """Rows with names of their own, among which is the label's; or a last column that is named like all others."""
    if not table.has_header or len(table.names) < 4 or table.target is not None:
        return False
    row_names = as_text(table.columns[0])
    if 10 * len(set(row_names)) < 9 * len(row_names) or sum(map(is_number, row_names[:20])) > 2:
        return False
    if target is not None:
        return target not in table.positions and target in row_names
    stems = {re.sub(r"\d+", "", name) for name in table.names[1:-1]}
    alike = re.sub(r"\d+", "", table.names[-1]) in stems and 2 * len(stems) < len(table.names)
    return alike or any(LABEL_NAME.fullmatch(name) for name in (*row_names[:3], *row_names[-3:]))
