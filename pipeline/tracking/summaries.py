"""What a reader sees first of a run: its cells in the scores view, and the description that leads its page.

Both are made from what the store already holds of the run. So a remote store learns nothing more from them, and a run
can get them without its folder.
"""

import hashlib
from collections.abc import Iterator, Sequence

from pipeline.comparison.runs import FAILED, LEAKED
from pipeline.errors import UserError
from pipeline.results.confounds import NOTHING, UNPROVEN
from pipeline.tasks import find_metric
from pipeline.tracking import markdown
from pipeline.tracking.entries import JOB_TAG, PARENT, PARENT_TAG
from pipeline.tracking.runs import MAX_VALUE_LENGTH, Runs, State, Texts

NOTE_TAG, NOTE_DIGEST_TAG = "mlflow.note.content", "kernelsweep.note"
# Tags, because MLflow's table shows a metric with all its digits.
HELD_OUT, EXTERNAL, TO_PUBLISH, ALERTS = "held_out", "external", "to_publish", "alerts"
LONGEST_REMARK = 900  # So that the scores and the first remark fit into a description, however it is escaped.


def update(runs: Runs, run: State, tags: Texts, later: str | None = None) -> None:
    """Set these tags, and all that follows from them. `later` is the headline of an evaluation that has failed."""
    changed = run._replace(tags={**run.tags, **tags})
    _write(runs, run, {**tags, **_summary(runs, changed, later)})


def update_sweep(runs: Runs, parent: State, tags: Texts, verdict: str, later: Sequence[str]) -> None:
    """`verdict` is the report's, as Markdown. `later` holds the failures that evaluations have found since."""
    tags = {"warnings": "", **tags}
    changed = parent._replace(tags={**parent.tags, **tags})
    # A failure leads the verdict. A warning comes after the score, where MLflow has folded the description.
    warned = tags["warnings"] and tags["verdict"].startswith("use ")
    leads = [*later, *(["Read the warnings before you report this score."] if warned else [])]
    text = markdown.joined([*map(_bold, leads), *markdown.of_report(verdict)], _report_link(runs, parent.run_id))
    _write(runs, parent, {**tags, **_sweep_cells(changed), **_note(parent, text)})


def fail_sweep(runs: Runs, parent: State, verdict: str, failure: str) -> None:
    """Its winner has failed an evaluation."""
    *paragraphs, last = parent.tags.get(NOTE_TAG, "").split("\n\n")
    note = _note(parent, markdown.joined([_bold(failure), *(one for one in paragraphs if one != _bold(failure))], last))
    cells = _sweep_cells(parent._replace(tags=parent.tags | {"verdict": verdict}))
    _write(runs, parent, {"verdict": verdict, TO_PUBLISH: cells[TO_PUBLISH], **note})


def lacking(runs: Runs, run: State, later: str | None) -> dict[str, str]:
    """The tags that a run of an earlier version needs for the view and its page. None replaces one that it has."""
    wanted = _summary(runs, run, later) | {"metric": _metric_name(run)}
    if _is_parent(run):
        wanted |= _sweep_cells(run)
    return {key: text for key, text in wanted.items() if text and key not in run.tags}


def later_failures(runs: Runs) -> dict[str, str]:
    """The headlines of the evaluations that have failed, by the run that they are about."""
    failed = runs.search("tags.validation = 'failed'", "tags.evaluated_run != ''")
    return {run.tags["evaluated_run"]: own_failure(run.tags) or FAILED for run in failed}


def own_failure(tags: Texts) -> str | None:
    """The headline, if the run has failed its control or on its own test set."""
    if tags.get("validation") == "failed" or tags.get("verdict") == LEAKED:
        return next(iter(_warnings(tags)), FAILED)
    return None


def _write(runs: Runs, run: State, tags: Texts) -> None:
    """Only what has changed. An empty text deletes its tag."""
    if changed := {key: text for key, text in tags.items() if text and text != run.tags.get(key)}:
        runs.log(run.run_id, tags=changed)
    for key, text in tags.items():
        if not text and key in run.tags:
            runs.delete_tag(run.run_id, key)


def _summary(runs: Runs, run: State, later: str | None) -> dict[str, str]:
    alerts = {ALERTS: ", ".join(_alerts(run))}
    if _is_parent(run):  # The rest comes from its report.
        return alerts
    parent = run.tags.get(PARENT_TAG)
    link = _report_link(runs, parent) if parent and "score" in run.metrics else ""
    cells = {HELD_OUT: _shown(run, "score"), EXTERNAL: _shown(run, "test_score")}
    return alerts | cells | _note(run, markdown.joined(_description(run, later), link))


def _alerts(run: State) -> Iterator[str]:
    if run.status == "FAILED":
        yield "unfinished" if _is_parent(run) else "job failed"
    if run.status == "KILLED":
        yield "interrupted"
    if run.tags.get("converged") == "false":
        yield "not converged"
    if run.tags.get("warnings"):
        yield "warnings"


def _sweep_cells(parent: State) -> dict[str, str]:
    if any(name.startswith(("honest_score/", "nested_score/")) for name in parent.metrics):
        return {TO_PUBLISH: "several", EXTERNAL: ""}
    failed = parent.tags.get("verdict", "").startswith((FAILED, LEAKED))
    return {
        TO_PUBLISH: "none" if failed else _shown(parent, "honest_score"),
        EXTERNAL: _shown(parent, "recommended_test_score"),
    }


def _description(run: State, later: str | None) -> Iterator[str]:
    """MLflow folds away all but three or four lines. So these have any alarm, the scores, and the first warning."""
    remarks = [("Reason", run.tags.get("error")), ("From a later evaluation", later)]
    remarks += [("Warning", warning) for warning in _warnings(run.tags)]
    alarm, lines = _alarm(run), [f"**{kind}:** {markdown.escaped(_brief(text))}" for kind, text in remarks if text]
    scores = _score(run, "score", "Held-out rows"), _score(run, "test_score", "External test set")
    yield markdown.lines([alarm and f"**{alarm}**", *scores, *lines[:1]])
    yield from lines[1:]
    if "score_low" in run.metrics:
        baseline = f" The baseline on the held-out rows is {_shown(run, 'baseline')}."
        yield "In brackets are approximate 95% intervals." + baseline * ("baseline" in run.metrics)
    if "nested_score" in run.metrics:
        yield f"In brackets is the 95% interval. On the study's held-out rows it was {_shown(run, 'nested_score')}."
    if "score" in run.metrics and "varied" in run.tags and run.tags.get("verdict") not in (FAILED, LEAKED):
        yield "This is one run of several. If you choose among them, publish the score that the report gives."


def _alarm(run: State) -> str:
    """The gravest, in one short line."""
    tags = run.tags
    alarms = {
        "This job failed.": run.status == "FAILED",
        "This job was interrupted. Resume its sweep to finish it.": run.status == "KILLED",
        "The control failed. Do not publish this score.": tags.get("verdict") == LEAKED,
        "The external validation failed.": tags.get("verdict") == FAILED,
        "A refit did not converge, so the score is unreliable.": tags.get("converged") == "false",
        "The features are not shown to add to the confounds.": tags.get("confounds") in (NOTHING, UNPROVEN),
    }
    return next((text for text, holds in alarms.items() if holds), "")


def _score(run: State, name: str, rows: str) -> str:
    """Empty if the run lacks it."""
    score, low, high = (_shown(run, name + end) for end in ("", "_low", "_high"))
    interval = f" ({low} to {high})" if low and high else ""
    return score and f"{rows}: **{markdown.escaped(_title(_metric_name(run)))} {score}**{interval}"


def _shown(run: State, name: str) -> str:
    """Rounded as in the report. It is empty if the run lacks that metric."""
    if (value := run.metrics.get(name)) is None:
        return ""
    try:
        return find_metric(_metric_name(run)).shown(value)
    except UserError:  # A shared store may hold a metric that this installation lacks.
        return f"{value:.3g}"


def _title(metric: str) -> str:
    try:
        return find_metric(metric).title
    except UserError:
        return metric or "score"


def _metric_name(run: State) -> str:
    return run.tags.get("metric") or run.params.get("search.metric", "")


def _warnings(tags: Texts) -> list[str]:
    return _brief(tags.get("warnings", ""), MAX_VALUE_LENGTH - 1).splitlines()  # A tag of the full length was cut.


def _brief(text: str, length: int = LONGEST_REMARK) -> str:
    """Cut between words, never within a number."""
    return text if len(text) <= length else f"{text[:length].rpartition(' ')[0]} …"


def _is_parent(run: State) -> bool:
    return run.tags.get(JOB_TAG) == PARENT


def _bold(text: str) -> str:
    return f"**{markdown.escaped(text)}**"


def _report_link(runs: Runs, parent_id: str) -> str:
    page = f"#/experiments/{runs.experiment_id}/runs/{parent_id}/artifacts/report.html"
    return f"[Open the sweep's report]({page}?workflowType=machine_learning)"


def _note(run: State, text: str) -> dict[str, str]:
    """The tags for this description, unless someone has edited the one that is there."""
    if NOTE_TAG in run.tags and _digest(run.tags[NOTE_TAG]) != run.tags.get(NOTE_DIGEST_TAG):
        return {}
    return {NOTE_TAG: text, NOTE_DIGEST_TAG: text and _digest(text)}


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]
