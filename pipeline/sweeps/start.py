"""From composed configs to a new sweep, run to its end."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from pipeline.config import Config
from pipeline.data.sample import Sample
from pipeline.errors import UserError
from pipeline.learners.learner import learners
from pipeline.learners.svm import EPSILON
from pipeline.results.files import command_line
from pipeline.results.provenance import Origin, describe_files, git_states, now
from pipeline.results.sweep_folder import Manifest, SweepFolder, new_name
from pipeline.support.credentials import without_credentials
from pipeline.sweeps.datasets import Datasets, data_paths, load_dataset
from pipeline.sweeps.defaults import settled
from pipeline.sweeps.execution import Execution, check_clusters
from pipeline.sweeps.job import Invocation, Job, distinct_jobs, inspected_jobs
from pipeline.sweeps.launchers import Launcher
from pipeline.sweeps.listener import Listener
from pipeline.sweeps.settings import resolve
from pipeline.tracking.store import open_store, tracking_uri
from pipeline.tracking.tracker import Tracker


def plan_jobs(
    configs: Sequence[Config],
    varied: Sequence[Mapping[str, str]],
    typed: Collection[str],
    launcher_settings: dict[str, Any] | None,
) -> tuple[list[Job], Launcher | None]:
    """`varied` holds each config's values of the keys that the sweep varies, and `typed` all keys that were set."""
    resolved, launcher = resolve(configs, typed), None
    if len({config.learner.name for config in resolved}) > 1:  # A preset may have chosen it.
        varied = [{"learner": config.learner.name, **own} for config, own in zip(resolved, varied, strict=True)]
    kept = distinct_jobs(resolved, varied)
    if launcher_settings:
        launcher = Launcher(launcher_settings).pinned(len(kept), resolved[0].n_jobs)
        resolved = [launcher.share(*both, len(kept)) for both in zip(configs, resolved, strict=True)]
    return [Job.of(number, resolved[place], used) for number, (place, used) in enumerate(kept.items())], launcher


def start_sweep(
    jobs: list[Job],
    argv: list[str],
    code_dirs: list[str],
    project: Path | None,
    listener: Listener,
    launcher: Launcher | None = None,
    typed: Collection[str] | None = None,
) -> tuple[int, SweepFolder]:
    """Returns the exit status too. The user's code was looked for in `code_dirs`, and git is asked in `project`.

    `typed` holds the keys that were set. It is None for stored configs, whose defaults are settled already.
    """
    datasets, first = Datasets(listener), jobs[0].config
    output_dir, uri = Path(first.output_dir).expanduser().resolve(), tracking_uri(first.tracking.uri)
    path = output_dir / "sweeps" / new_name()
    # Before they are read, so that no edit can slip in between.
    files = describe_files((path for job in jobs for path in data_paths(job.config.dataset).values()), path)
    if typed is not None:
        jobs = _with_defaults(inspected_jobs(jobs, datasets), typed, datasets)
    jobs = _checked(jobs, datasets)
    check_clusters(jobs)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UserError(f"Cannot write to {output_dir}: {error.strerror}. Set output_dir to another folder.") from None
    # MLflow nests runs only within one experiment, so a sweep over several data sets is named after all of them.
    datasets_name = "+".join(dict.fromkeys(job.facets["dataset"] for job in jobs))[:250]
    with listener.waiting("Opening the MLflow store"):
        store = open_store(output_dir, uri)
        experiment = first.tracking.experiment or store.ambient_experiment() or datasets_name
        destination = store.destination(experiment, first.tracking.rows)
    tracking = replace(first.tracking, uri=uri and without_credentials(uri))
    jobs = [replace(job, config=replace(job.config, tracking=tracking)) for job in jobs]
    origin = Origin(
        command=command_line(argv),
        directory=str(Path.cwd()),
        code_dirs=code_dirs,
        started=now(),
        git=git_states(project),
    )
    manifest = Manifest(
        id=path.name,
        origin=origin,
        experiment=experiment,
        launcher=launcher and launcher.settings,
        files=files,
        jobs=[job.planned() for job in jobs],
    )
    sweep = SweepFolder.create(path, manifest)
    with sweep.claim():
        tracker = Tracker(destination, sweep)
        resume_with = [f"tracking.uri={tracking.uri}"] * bool(uri) + ["tracking.rows=true"] * tracking.rows
        execution = Execution(sweep, jobs, tracker, datasets, Invocation(project), listener, launcher, resume_with)
        return execution.run(), sweep


def _with_defaults(jobs: list[Job], typed: Collection[str], datasets: Datasets) -> list[Job]:
    """A job whose data cannot be read stays as it is, and fails in its turn."""
    has_tube: dict[int, bool] = {}  # By the jobs' numbers.

    def studies() -> Iterator[tuple[Config, Sample]]:
        for job, sample in _with_samples(jobs, datasets):
            grids = learners()[job.config.learner.name].target_grids(job.config, sample.target.kind, len(sample))
            has_tube[job.number] = EPSILON.key in grids
            yield job.config, sample

    found, kept = settled(studies(), typed), list[Job]()
    configs = dict(zip(has_tube, found, strict=True))
    for job in jobs:
        config, facets = configs.get(job.number, job.config), job.facets
        if any(has_tube.values()) and has_tube.get(job.number) is False and config.search.epsilon is not None:
            # The tubes are for the other jobs, so those that differ only in them run once.
            config, facets = (
                config.changed({EPSILON.key: None}),
                {key: facets[key] for key in facets if key != EPSILON.key},
            )
            if any((one.config, one.facets) == (config, facets) for one in kept):
                continue
        kept.append(replace(job, number=len(kept), config=config, facets=facets))
    return kept


def _with_samples(jobs: list[Job], datasets: Datasets) -> Iterator[tuple[Job, Sample]]:
    """Only the first data set is kept and announced. The others are read again when their jobs start."""
    sharing = defaultdict(list)
    for job in jobs:
        sharing[repr(job.config.dataset)].append(job)
    for place, together in enumerate(sharing.values()):
        first = together[0]
        try:
            dataset = load_dataset(first.config.dataset) if place else first.dataset(datasets)
        except UserError:
            continue
        yield from ((job, dataset.sample) for job in together)


def _checked(jobs: list[Job], datasets: Datasets) -> list[Job]:
    """Each way to read the data, each method and each swept value must have a job that can start.

    So a wrong column leaves no failed runs behind, while in a sweep over data sets and learners, a pair that does not
    fit fails on its own.
    """
    others, prepared = Datasets(), {}  # Only the first job's data is announced and kept.
    errors: dict[object, UserError | None] = {}  # None once a job with that trait can start.
    for job in jobs:
        if unproven := [trait for trait in _traits(job) if errors.get(trait, True)]:
            try:
                source = datasets if job.config.dataset == jobs[0].config.dataset else others
                prepared[job.number] = replace(job, forecast=job.prepare(source)[2])
                errors |= dict.fromkeys(unproven)
            except UserError as error:
                errors |= {trait: errors.get(trait, error) for trait in unproven}
    if first := next(filter(None, errors.values()), None):
        raise first
    return [prepared.get(job.number, job) for job in jobs]


def _traits(job: Job) -> list[object]:
    config, search = job.config, job.search
    extras = search.importance, search.learning_curve, search.operating_point
    method = repr([config.learner.name, config.learner.function, config.preprocess, *extras])
    if not job.has_its_files:
        return [method]  # Among files that exist, it may still arrive, for `resume`.
    return [method, repr(config.dataset), *job.facets.items()]
