"""How to get the same numbers again."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any

import yaml

from pipeline.comparison.names import settings_of
from pipeline.comparison.runs import Comparison
from pipeline.reporting.report.blocks import Block, Code, Details, Heading, Paragraph, Table
from pipeline.results.provenance import GitState
from pipeline.results.run import Run, Source


def section(sources: Sequence[Source], comparisons: Sequence[Comparison]) -> Iterator[Block]:
    yield Heading(2, "Provenance")
    tables: list[Block] = []
    for source in sources:
        name = f"{source.letter}: {source.path.name}" if _is_kept(source) else source.letter
        yield from [Paragraph(name)] if len(sources) > 1 else []
        yield Code(source.origin.command)
        facts = [{"What": what, "Value": value} for what, value in _facts(source).items() if value]
        tables.append(Table(facts, caption=name if len(sources) > 1 else ""))
    if any(run.place and not run.record.given_in_python for source in sources for run in source.runs):
        yield Paragraph("“python -m pipeline reproduce FOLDER” runs a sweep again, and compares the results.", "note")
    tables += [Table([_fingerprints(comparison) for comparison in comparisons])] if comparisons else []
    yield Details("Versions, hardware and fingerprints", tables)
    if not comparisons:
        return
    first, *others = (run for source in sources for run in source.runs)
    blocks: list[Block] = [
        Code(
            yaml.safe_dump(
                _set_keys(asdict(first.config)), sort_keys=False, allow_unicode=True, default_flow_style=None
            )
        )
    ]
    if others:
        blocks.append(
            Table([{"Run": run.tag, f"Where it differs from {first.tag}": _changes(first, run)} for run in others])
        )
    yield Details(f"The resolved config of {first.tag}" + (", and how the others differ" if others else ""), blocks)


def _is_kept(source: Source) -> bool:
    return all(run.place for run in source.runs)


def _facts(source: Source) -> dict[str, str]:
    records, origin = [run.record for run in source.runs], source.origin
    states = [origin.git, *(record.origin.git for record in records)]  # They can differ after a resume.
    machines = ("{system}, {processor}, {cores} cores, {memory_gb} GB".format(**dict(one.hardware)) for one in records)
    software = (", ".join(f"{name} {version}" for name, version in one.versions.items()) for one in records)
    return {
        "Folder": source.path.name if _is_kept(source) else "",
        "Started": origin.started.replace("T", " "),
        "Git, working directory": "; ".join(dict.fromkeys(_commit(state["project"]) for state in states)),
        "Git, kernelsweep": "; ".join(dict.fromkeys(_commit(state["kernelsweep"]) for state in states)),
        "Hardware": "; ".join(dict.fromkeys(machines)),
        "Versions": "; ".join(dict.fromkeys(software)),
    }


def _commit(state: GitState | None) -> str:
    return (
        "no repository"
        if state is None
        else f"{state.commit}, {'with uncommitted changes' if state.dirty else 'clean'}"
    )


def _fingerprints(comparison: Comparison) -> dict[str, str]:
    record = comparison.recommended.record
    inner = dict.fromkeys(entry.record.design.fingerprints["inner"] for entry in comparison.entries)
    return {
        "Data": comparison.title,
        "Seed": ", ".join(dict.fromkeys(str(entry.run.config.seed) for entry in comparison.entries)),
        "Data fingerprint": ", ".join(dict.fromkeys(one.dataset.fingerprint for one in comparison.records)),
        "Test fingerprint": record.test.fingerprint if record.test else "",
        "Outer folds": record.design.fingerprints["outer"],
        "Inner folds": ", ".join(inner),
    }


def _set_keys(config: dict[str, Any]) -> dict[str, Any]:
    cleared = {key: _set_keys(value) if isinstance(value, dict) else value for key, value in config.items()}
    return {key: value for key, value in cleared.items() if value not in (None, {})}


def _changes(first: Run, run: Run) -> str:
    before = settings_of(first)
    changed = {key: value for key, value in settings_of(run).items() if value != before.get(key)}
    if run.record.learner != first.record.learner:  # That the other's keys are unset goes without saying.
        changed = {key: value for key, value in changed.items() if value is not None}
    return (
        ", ".join(f"{key.removesuffix('.name')}={'null' if value is None else value}" for key, value in changed.items())
        or "nowhere"
    )
