"""What a user is shown of a data set before any fit."""

from collections import defaultdict

from pipeline.data.columns import DATES, EMPTY, FREE_TEXT, IN_OTHER_ROWS, SMILES, WITHOUT_TARGET
from pipeline.data.dataset import Dataset
from pipeline.data.inspection import with_ways_out
from pipeline.data.test_set import MARKS_TEST_ROWS
from pipeline.data.typed import RAGGED
from pipeline.objects import VECTORS, rows_of
from pipeline.results.record import TargetFacts
from pipeline.support.messages import Message, Setting, counted, listing

COUNTED_BY_KIND = ("strings", "graphs", "sets")


def _target_facts(dataset: Dataset) -> dict[str, str]:
    sample = dataset.sample
    if values := TargetFacts.of(dataset):
        return {"task": f"{sample.task}: {values}"}
    classes = [f"{name} ({count:,})" for name, count in zip(sample.names, sample.class_counts(), strict=True)]
    return {"classes": listing(classes, 30)}


def describe(dataset: Dataset) -> list[str]:
    """How it was understood, for a person."""
    sample, layout = dataset.sample, dataset.sample.layout
    has_features = rows_of(sample.X).coordinates is not None
    numeric = [
        name
        for name in layout.features
        if has_features and not any(name in other for other in (layout.categories, layout.objects, layout.confounds))
    ]
    categorical = [
        f"{name} ({len(set(values) - {''})}{' and missing' if '' in values else ''})"
        for name, values in layout.categories.items()
        if name not in layout.confounds
    ]
    facts = {
        "target": layout.target,
        **_target_facts(dataset),
        "numeric": listing(numeric, 8) if layout.first_index is None else f"features {numeric[0]} to {numeric[-1]}",
        "categorical": listing(categorical),
        "missing": (missing := dataset.missing_values) and f"{missing:,} numbers, filled in within each fold",
        **dataset.roles,
        "confounds": listing([name + " (categories)" * (name in layout.categories) for name in layout.confounds]),
        "blocks": len(layout.blocks) > 1 and listing([f"{name} ({len(own):,})" for name, own in layout.blocks.items()]),
    }
    sizes = [f"{len(sample):,} {layout.kind if layout.kind in COUNTED_BY_KIND else 'rows'}"]
    sizes += [sample.X.summary()] if layout.kind != VECTORS else []
    if has_features:
        sizes.append(counted(layout.n_features, "feature"))
    lines = [f"{dataset.name}: {', '.join(sizes)}"]
    lines += [f"  {title:12}{fact}" for title, fact in facts.items() if fact]
    by_reason = defaultdict(list)
    for column, reason in dataset.left_out.items():
        by_reason[reason].append(column)
    for reason, columns in by_reason.items():
        line = Message(f"  {'left out':12}{listing(columns)}: {reason}")
        if reason == DATES:
            line += Message("; ", Setting("dataset.time"), " splits by them")
        elif key := {FREE_TEXT: "dataset.text", SMILES: "dataset.molecules"}.get(reason):
            first = columns[0] if layout.has_header or not columns[0].isdecimal() else int(columns[0])
            line += Message("; ", Setting(key, first), " learns from it")
        elif reason not in (EMPTY, WITHOUT_TARGET, IN_OTHER_ROWS, "dropped", "not the text", RAGGED, MARKS_TEST_ROWS):
            line += Message("; ", Setting("dataset.keep"), " uses them")
        lines.append(line)
    return lines + [Message("  ", note) for note in (*dataset.notes, *with_ways_out(dataset.findings))]
