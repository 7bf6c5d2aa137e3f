"""Scores, parameters and how a study was scored, as the terminal, the plots and the report word them."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from pathlib import PurePath
from typing import Any

from pipeline.config import Config, files_of
from pipeline.data.tags import SUBGROUP
from pipeline.errors import listed
from pipeline.kernels.families import title_of
from pipeline.objects import VECTORS
from pipeline.results.breakdown import Breakdown, Rates
from pipeline.results.evaluation import Evaluation
from pipeline.results.importance import ImportanceFacts
from pipeline.results.record import Fit, Member, Record
from pipeline.selection.breakdown import RATE_TITLES
from pipeline.selection.intervals import Estimate
from pipeline.steps.step import step_kinds
from pipeline.support.messages import counted, listing, significant
from pipeline.tasks import find_metric
from pipeline.tasks.class_defaults import describe_imbalance
from pipeline.tasks.task import Metric

NO_GRID = "its own settings"
SYMBOLS = {"sigma": "σ", "gamma": "γ", "epsilon": "ε"}
# As for Fleiss's kappa, to which the index is related.
GOOD_STABILITY, POOR_STABILITY = 0.75, 0.4
NAMED_COLUMNS = 5
WIDE = 3  # Columns per row.


def number(value: float) -> str:
    """Three significant digits, without an exponent for everyday sizes."""
    return f"{value:.0f}" if 1000 <= abs(value) < 1e6 else f"{value:.3g}"


def describe_params(params: Mapping[str, Any]) -> str:
    """A scale is left out where the width that it gave is there."""
    if "weights" in params:  # Each block's own would be too many.
        blocks = tuple(name.removesuffix("weight") for name in params if name.endswith(".weight"))
        params = {name: value for name, value in params.items() if name in step_kinds() or not name.startswith(blocks)}
    shown = []
    for key, value in params.items():
        part, dot, name = key.rpartition(".")
        if key == "tube" and "epsilon" in params:
            continue
        if step := step_kinds().get(key):
            shown.append(step.word(value))
        elif key == "epsilon" and "tube" in params:
            shown.append(f"ε = {number(value)} SD (±{number(params['tube'])})")
        elif name != "scale" or not {f"{part}{dot}sigma", f"{part}{dot}c"} & params.keys():
            text = number(value) if type(value) in (int, float) else value
            shown.append(f"{part}{dot}{SYMBOLS.get(name, name)} = {text}")
    return ", ".join(shown)


def describe_score(score: Estimate, metric: Metric) -> str:
    return f"{metric.title} {metric.shown(score.mean)} ({metric.shown(score.low)} to {metric.shown(score.high)})"


def describe_test(record: Record) -> str:
    """Empty without a test set."""
    test, shown = record.test, record.shown
    if test is None or test.score is None:
        return "" if test is None else "undefined"
    interval = "" if test.low is None or test.high is None else f" ({shown(test.low)} to {shown(test.high)})"
    return shown(test.score) + interval


def external_name(config: Config) -> str:
    """What picks the rows of the external test set, or its file."""
    data = config.dataset
    names = listed(data.test_where) if data.test_where else [PurePath(path).name for path in files_of(data.test_path)]
    return (
        shorten(" or ".join(map(str, names)) if data.test_where else " + ".join(names), 60) or "the external test set"
    )


def describe_rates(rates: Rates, positive: str | None, threshold: float | None) -> str:
    found = (
        f"{title} "
        + (f"{one.mean:.3f} ({one.low:.3f} to {one.high:.3f})" if (one := getattr(rates, name)) else "undefined")
        for name, title in RATE_TITLES.items()
    )
    cutoff = "" if threshold is None else f" and a threshold of {threshold:.3g}"
    return f"With {printable(str(positive))} as the positive class{cutoff}: {', '.join(found)}."


def describe_evaluation(evaluation: Evaluation, threshold: float | None) -> Iterator[str]:
    metric = find_metric(evaluation.metric)
    yield f"On {evaluation.rows:,} rows: {describe_score(evaluation.score, metric)}."
    if evaluation.nested:
        yield f"The study's nested estimate: {describe_score(evaluation.nested, metric)}."
    if evaluation.rates:
        yield describe_rates(evaluation.rates, evaluation.positive, threshold)
    yield from filter(None, [describe_coverage(evaluation, "rows")])


def divider_name(header: str, roles: Mapping[str, str]) -> str:
    """The column behind a tag by which the rows are scored."""
    return roles.get("by", "subgroup") if header == SUBGROUP else roles.get("groups", "group")


def describe_target(name: str | None, unit: str | None) -> str:
    """For an axis. A column without a header has only its position as a name."""
    name = "target" if name is None or name.isdecimal() else name
    return f"{name} ({unit})" if unit else name


def describe_choice(record: Record, fit: Fit, *, as_searched: bool = False) -> str:
    """What a fold or the final model selected. Neither a γ from the data nor a fixed value is a choice."""
    if part := record.account.part:
        return counted(fit.facts[f"{part}s"], part)
    if members := fit.members:
        return counted(len(members), "member")
    params = fit.candidate if as_searched and fit.kernel else fit.params
    fixed = [name for name, values in record.grid.items() if len(values) == 1]
    if fit.kernel:
        fixed = [name for name in params if name.endswith("gamma") and name not in fit.candidate]
    chosen = {name: value for name, value in params.items() if name not in fixed}
    return _family(record, fit) + describe_params(chosen or params) or NO_GRID


def _family(record: Record, fit: Fit) -> str:
    return f"{title_of(str(fit.kernel))}, " if len(record.family_wins) > 1 else ""


def describe_member(member: Member) -> str:
    settings = f"{member.loss}, {describe_params(member.params)}"
    return f"{member.weight:.1%} {title_of(member.kernel)} on {member.view} ({settings})"


def describe_wins(wins: dict[str, int]) -> str:
    ranked = sorted(wins.items(), key=lambda item: -item[1])
    return f"Outer folds won: {', '.join(f'{family} {count}' for family, count in ranked)}."


def describe_blocks(record: Record, margin: float) -> str:
    """Empty unless they were scored."""
    judged = [(one, one.added) for one in record.blocks if one.added]
    findings = [f"{one.name} {record.shown(added.mean)} ({one.verdict(margin)})" for one, added in judged]
    return f"What the score loses without each block: {listing(findings, 8)}." if findings else ""


def describe_coverage(found: Breakdown, rows: str) -> str:
    """Empty without intervals or sets."""
    if (one := found.coverage) is None:
        return ""
    size = f"have {one.width:.2f} labels" if one.noun == "sets" else f"are {significant(one.width)} wide"
    return (
        f"Each prediction's {one.level * 100:g}% {one.noun[:-1]} holds the truth in {one.mean:.1%} ({one.low:.1%} to "
        f"{one.high:.1%}) of the {rows}. On average they {size}."
    )


def describe_confounds(record: Record) -> list[str]:
    """What its warnings do not say already."""
    found = record.confounds.findings(find_metric(record.metric)) if record.confounds else ()
    return [text for text in found if not any(warning.startswith(text) for warning in record.warnings)]


def new_sites_command(record: Record) -> str | None:
    """What tests on sites that training has not seen: the run's own command if the settings can be added to it."""
    if not (settings := record.confounds.for_new_sites if record.confounds else []):
        return None
    command, words = record.origin.command, " ".join(one.as_typed() for one in settings)
    if command.startswith("nested_cv("):
        return ", ".join(f"{one.key.rpartition('.')[2]}={one.value!r}" for one in settings)
    can_add = re.search(r"\bdataset[.=]", command) and not re.search(r"(groups|stem|scheme|folds|test_where)=", command)
    return f"{command if can_add and ' reproduce ' not in command else 'python -m pipeline …'} {words}"


def describe_importance(found: ImportanceFacts) -> str:
    if not found.clear:
        return "No single column clearly matters: every interval reaches down to about 0."
    names = [shorten(one.feature, 32) for one in found.top if one.low > found.least][:NAMED_COLUMNS]
    led = f"{', led by' if found.clear > len(names) else ':'} {listing(names)}" if names else ""
    return (
        f"{found.clear:,} of {counted(found.columns, 'column')} clearly matter{'s' if found.clear == 1 else ''}{led}."
    )


def describe_stability(index: float) -> str:
    verdict = "stable" if index > GOOD_STABILITY else "unstable" if index < POOR_STABILITY else "partly stable"
    return (
        f"The selection is {verdict} across the outer folds: its stability index is {index:.2f}, where 1 means the "
        "same columns every time and 0 is chance. The folds share most of their rows, so a new sample would agree less."
    )


def capitalised(text: str) -> str:
    return text if text.startswith("ε") else text[0].upper() + text[1:]


def printable(text: str) -> str:
    """On one line, and with no control characters."""
    return re.sub("[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]", "�", " ".join(text.split()))


def shorten(text: str, length: int) -> str:
    text = printable(text)
    return text if len(text) <= length else text[: length - 1] + "…"


def shorten_apart(names: Sequence[str], length: int) -> list[str]:
    """Shortened at the cost of the words that all of them share, so that what tells them apart remains."""
    every = [re.findall(r"[^ ,=/.]+[ ,=/.]*|.", printable(name)) for name in names]
    shared = set.intersection(*(set(words) for words in every))
    return [_without_shared(words, shared, length) for words in every]


def _without_shared(words: list[str], shared: set[str], length: int) -> str:
    def joined() -> str:
        return re.sub("…+", "…", "".join(words))

    # The key before a value that differs goes last.
    is_key = [word.endswith("=") and after not in shared for word, after in pairwise([*words, ""])]
    for place in sorted((at for at, word in enumerate(words) if word in shared), key=is_key.__getitem__):
        if len(joined()) > length:
            words[place] = "…"
    text = joined()
    return text if len(text) <= length else f"{text[: length // 2]}…{text[len(text) - (length - 1) // 2 :]}"


def describe_model(record: Record) -> str:
    """All that someone needs to fit the final model again."""
    final = record.final
    if part := record.account.part:
        return f"{counted(final.facts[f'{part}s'], part)}, each with {record.account.part_has}"
    if members := final.members:
        return f"a weighted mean of {len(members)} kernel machines" if len(members) > 1 else "one kernel machine"
    scales = {
        name: value for name, value in final.candidate.items() if name.endswith("scale") and name not in step_kinds()
    }
    relative = scales and describe_params(scales) not in describe_params(final.params)
    text = (
        _family(record, final) + describe_params(final.params) + (f" ({describe_params(scales)})" if relative else "")
    )
    return text or NO_GRID


def describe_own_input(record: Record) -> str | None:
    """What the user's own estimator or transformer was fitted on, if there was one."""
    if record.as_given:
        return capitalised(f"{record.as_given}.")
    if record.dataset.kind == "vectors" and (record.transformer or record.account.users_own):
        user = "transformer" if record.transformer else "estimator"
        return f"The {user} received the features after kernelsweep's preprocessing."
    return None


def scoring_notes(record: Record, config: Config) -> Iterator[str]:
    data = record.dataset
    yield from filter(None, [describe_imbalance(data.classes, data.class_counts, config)])
    if record.pooled_folds:
        metric = find_metric(record.metric)
        title = metric.title
        yield f"The folds are too small to be scored one by one, so the {title} is that of all held-out rows together."
        if metric.ranks:
            yield "That tends to be too low, since each fold's model has its own scale. Larger folds avoid it."
    if untested := untested_periods(record, config):
        yield f"Not tested: {counted(untested, 'period')} with too little of a past to learn and tune from."
    if data.kind == VECTORS and data.features >= WIDE * data.rows and not any(listed(config.preprocess.select)):
        yield f"The score assumes that the {data.features:,} columns were not chosen beforehand with these same labels."


def describe_folds(record: Record) -> str:
    repeats = record.folds[-1].repeat + 1
    return (f"{repeats} repeats of " if repeats > 1 else "") + counted(len(record.folds) // repeats, "outer fold")


def untested_periods(record: Record, config: Config) -> int:
    is_ours = config.cv.scheme == "time" and config.dataset.folds is None and "outer" not in record.design.splitters
    return config.cv.outer - len(record.folds) if is_ours else 0
