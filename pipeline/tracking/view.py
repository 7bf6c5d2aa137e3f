"""The scores view: the columns of MLflow's run table, saved with an experiment and listed in its Views menu."""

import json
import time
from collections.abc import Collection

from pipeline.learners.learner import Learner, learners
from pipeline.tracking import summaries
from pipeline.tracking.entries import POSITION_TAG
from pipeline.tracking.runs import OURS, Runs

KEY, NAME = "scores", "Scores"  # MLflow gives a user's own views random keys.
VIEW_TAG, LEARNERS_TAG = f"mlflow.sharedViewState.{KEY}", "kernelsweep.learners"
# Up to the metric, these fit into 1280 pixels. MLflow leaves out a column that no run has.
TAG_WIDTHS = {
    "verdict": 142,
    summaries.HELD_OUT: 84,
    summaries.EXTERNAL: 82,
    summaries.TO_PUBLISH: 98,
    summaries.ALERTS: 112,
    "metric": 100,
    "varied": 130,
}
FACT_WIDTH = 88
FIXED_WIDTHS = {"attributes.`Run Name`": 244, "runDateAndNestInfo": 44}  # Of the date, its status icon is left.


def address(experiment_id: str) -> str:
    """Within MLflow's UI."""
    return f"/#/experiments/{experiment_id}/runs?workflowType=machine_learning&viewStateShareKey={KEY}"


def install(runs: Runs, new_learners: Collection[str] = (), *, check_runs: bool = False) -> None:
    """For all learners that the experiment has seen. One with a view and no list of them has seen the SVM.

    Runs of earlier versions get the view's cells if the view is new to the experiment, or with `check_runs`.
    """
    tags = runs.experiment_tags()
    seen = {*tags.get(LEARNERS_TAG, "svm" if VIEW_TAG in tags else "").split(), *new_learners}
    listed, state, saved = " ".join(sorted(seen)), _state(seen), _saved_state(tags.get(VIEW_TAG, ""))
    changes = {} if listed == tags.get(LEARNERS_TAG) else {LEARNERS_TAG: listed}
    if state != saved:
        now = int(time.time() * 1000)
        changes[VIEW_TAG] = json.dumps({"name": NAME, "createdAt": now, "updatedAt": now, "state": state})
    cells = _lacking_cells(runs) if check_runs or saved is None else {}
    if cells or changes:
        runs.offer_tags(cells, changes)


def _state(seen: Collection[str]) -> str:
    """A saved view cannot expand a parent, but a table that is not sorted by date has no nesting at all."""
    widths = {f"tags.`{tag}`": width for tag, width in TAG_WIDTHS.items()}
    listed = [learners().get(name, Learner).listed_facts for name in sorted(seen)]
    shared = [fact for own in listed for fact in own if all(fact in other for other in listed)]
    widths |= {f"metrics.`{fact}`": FACT_WIDTH for fact in shared}
    every = FIXED_WIDTHS | widths
    columns = {"selectedColumns": list(widths), "columnOrder": list(every), "columnWidths": every}
    return json.dumps(columns | {"orderByKey": f"tags.`{POSITION_TAG}`", "orderByAsc": False})


def _saved_state(tag: str) -> str | None:
    """None unless the tag has the form that the Views menu lists."""
    try:
        return str(json.loads(tag)["state"])
    except (ValueError, KeyError, TypeError):
        return None


def _lacking_cells(runs: Runs) -> dict[str, dict[str, str]]:
    """By run. One that is running is left to the command that writes it."""
    later, ended = summaries.later_failures(runs), runs.search(OURS, "attributes.status != 'RUNNING'")
    return {run.run_id: tags for run in ended if (tags := summaries.lacking(runs, run, later.get(run.run_id)))}
