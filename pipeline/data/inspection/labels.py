"""Labels that may be no class: a second spelling, a marker of a missing value, a stray row."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from pipeline.data.cells import MISSING_AMONG_NUMBERS, POINT
from pipeline.data.inspection.evidence import Evidence, Finding
from pipeline.data.questions import Reading, ask
from pipeline.data.sample import AS_REGRESSION, typed_label
from pipeline.data.spellings import ANSWERS, are_one_word, twins
from pipeline.errors import listed
from pipeline.support.messages import Setting, counted, listing, series

LEAST_SHARE, NOTABLE_SHARE = 0.02, 0.1  # Of rows whose label is a word such as NA: among codes, and among words.
USUAL_CLASSES = ("0", "1", "-1")


def spellings(evidence: Evidence) -> Iterator[Finding]:
    if evidence.config.dataset.ignore_case is not None:
        return
    table, roles, target = evidence.table, evidence.dataset.roles, evidence.target
    names = [target] if len(evidence.sample.classes) else []
    names += [roles[role] for role in ("groups", "folds", "by") if role in roles]
    if evidence.columns is not None:
        names += [name for name in evidence.sample.layout.categories if name not in table.nominal]
    found = {name: words for name in names if table[name].dtype == object and (words := twins(table[name]))}
    # Two groups that are taken for one only stay in one fold.
    safe = [name for name, words in found.items() if name == roles.get("groups") or all(map(are_one_word, words))]
    shown = {name: series([repr(word) for word in words[0][:3]]) for name, words in found.items()}
    merging = Setting("dataset.ignore_case", [evidence.reference(name) for name in safe])
    if target in found and target not in safe:
        ask(
            f"The labels {shown[target]} differ only in case or spacing.",
            ("they are one class", replace(merging, value=[*merging.value, evidence.reference(target)])),
            ("they are different classes", merging),
        )
    if safe:
        where = listing([f"{name} ({shown[name]})" for name in safe], 5)
        yield Finding(f"Words that differ only in case or spacing count as one in {where}.", [merging])


def doubtful_blanks(evidence: Evidence) -> None:
    """NA may be North America, and among numbered classes a dot may be a missing one."""
    settings, classes = evidence.config.dataset, _classes(evidence)
    settled = {str(word).casefold() for key in (settings.missing, settings.not_missing) if key for word in listed(key)}
    settled |= {word.casefold() for word in evidence.sample.layout.notation.tied_to(evidence.target)}
    if words := [label for label in classes if POINT.number(label) is None]:
        if len(classes) - len(words) > 1 and all(word.casefold() in MISSING_AMONG_NUMBERS for word in words):
            doubts = {word: classes[word] for word in words}
        else:
            blanks = evidence.dataset.blank_labels
            doubts = {word: count for word, count in blanks.items() if _could_be_class(evidence, word, count, classes)}
        for word, count in doubts.items():
            if word.casefold() not in settled:
                ask(
                    f"The label of {counted(count, 'row')} is {word!r}, beside "
                    f"{listing([label for label in sorted(classes) if label != word], 5)}.",
                    ("it is a class", evidence.adding("not_missing", word)),
                    ('it means "no label"', evidence.adding("missing", word)),
                )


def _could_be_class(evidence: Evidence, word: str, count: int, classes: Counter[str]) -> bool:
    if word.casefold() not in ("na", "n/a", "null", "nan") or word in ("nan", "NaN") or count < 2:
        return False
    if len(classes) > 1 and all(label.casefold() in ANSWERS for label in classes):
        return False
    if word.isalpha() and len(classes) > 1 and all(2 <= len(one) <= 5 and one.isupper() for one in classes):
        return word.isupper() and count >= LEAST_SHARE * classes.total()
    others = [cells for cells in evidence.table.columns[:50] if cells.dtype == object]
    is_the_files_marker = any(word in cells for cells in others)
    return count >= NOTABLE_SHARE * (count + classes.total()) and not is_the_files_marker


def marked_classes(evidence: Evidence) -> Iterator[Finding]:
    """`dataset.missing` covers labels too. But 0 for a missing measurement must not delete class 0."""
    classes, notation = _classes(evidence), evidence.sample.layout.notation
    kept = {POINT.key(word) or word for word in notation.not_missing}
    marked = [
        label for label in classes if not notation.of(evidence.target).key(label) and notation.for_labels.key(label)
    ]
    marked = [label for label in marked if label not in kept]
    usual = [label for label in marked if label in USUAL_CLASSES and label not in notation.tied_to(evidence.target)]
    if usual and len(classes) - len(marked) > 1:
        values = list(map(int, usual))
        ask(
            f"The label {series(usual)} of {counted(sum(classes[one] for one in usual), 'row')} is also one of the "
            "markers of a missing value.",
            ("it is a class", evidence.adding("not_missing", *values)),
            ('it means "no label"', evidence.adding("drop_classes", *values)),
        )
    if blank := [label for label in marked if label not in usual]:
        dropping = evidence.adding("drop_classes", *blank)
        yield Finding(f"As a label too, {series(blank)} means no value.", [dropping])


def lone_classes(evidence: Evidence) -> None:
    sample, table = evidence.sample, evidence.table
    if len(sample.classes) < 2 or not len(lone := np.flatnonzero(np.bincount(sample.y) == 1)):
        return
    names, row = [sample.names[code] for code in lone], int(np.argmax(sample.y == lone[0]))
    others = f" So {'has' if len(names) == 2 else 'have'} {listing(names[1:], 5)}." if names[1:] else ""
    readings: list[Reading] = [("it is a typo or a note", "correct it")]
    if len(sample.classes) - len(lone) > 1:
        readings.append(("such rows can be left out", evidence.adding("drop_classes", *map(typed_label, names))))
    if evidence.config.dataset.task is None and all(POINT.number(name) is not None for name in sample.names):
        readings.append(("the target is a quantity", AS_REGRESSION))
    ask(
        f"Class {names[0]!r} has only one row ({table.line_word} {table.lines[row]}), so it cannot be both learned "
        f"and tested.{others}",
        *readings,
    )


def _classes(evidence: Evidence) -> Counter[str]:
    """Before any are merged into a positive class and the rest."""
    return Counter(evidence.table.keys(evidence.target, evidence.sample.layout.notation.for_labels))
