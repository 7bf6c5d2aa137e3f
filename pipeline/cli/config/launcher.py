"""A launcher's settings. Those from a stored sweep are data: they may not name code to import or commands to run."""

import re
from collections.abc import Collection, Mapping
from typing import Any

from pipeline.errors import UserError

PREFIX, TRUST_NAME = "hydra.launcher.", "launcher"
OWN_FOLDER = "${hydra.sweep.dir}/.submitit/%j"  # submitit's default.
_SUBMITIT = "hydra_plugins.hydra_submitit_launcher.submitit_launcher"
_LOCAL_KEYS = "timeout_min cpus_per_task gpus_per_node tasks_per_node mem_gb nodes name stderr_to_stdout"
_SLURM_KEYS = (
    "partition qos comment constraint exclude gres cpus_per_gpu gpus_per_task mem_per_gpu mem_per_cpu account "
    "signal_delay_s max_num_timeout array_parallelism"
)
# Each known launcher, with the keys whose plain values can run nothing.
KNOWN = {
    "hydra_plugins.hydra_joblib_launcher.joblib_launcher.JoblibLauncher": [
        "n_jobs",
        "backend",
        "prefer",
        "require",
        "verbose",
        "timeout",
        "pre_dispatch",
        "batch_size",
        "max_nbytes",
        "mmap_mode",
    ],
    f"{_SUBMITIT}.LocalLauncher": _LOCAL_KEYS.split(),
    f"{_SUBMITIT}.SlurmLauncher": [*_LOCAL_KEYS.split(), *_SLURM_KEYS.split()],
}
_PLAIN = re.compile(r"(?!.*\*\*)[\w .,:/@+=*&|\[\]-]*")


def stored_launcher(
    stored: Any, config: Mapping[str, Any], changes: Mapping[str, Any], trusted: Collection[str]
) -> dict[str, Any]:
    """`config` is the first job's. `changes` are what the user has typed now, by the launcher's own keys."""
    if not isinstance(stored, dict) or not isinstance(stored.get("_target_"), str):
        raise UserError("The launcher in sweep.json is damaged. To run the jobs in this process, add --no-launcher.")
    if unknown := [key for key in changes if key not in stored or key.startswith("_")]:
        known = ", ".join(key for key in stored if not key.startswith("_"))
        raise UserError(f"This sweep's launcher has no setting {PREFIX}{unknown[0]}. It has {known}.")
    settings = {key: _filled_in(value, config) for key, value in stored.items()}
    if TRUST_NAME not in trusted:
        _check_plain({key: value for key, value in settings.items() if key not in changes})
    return settings | dict(changes)


def _filled_in(value: Any, config: Mapping[str, Any]) -> Any:
    """A sweep of release 0.1 has its references to other keys unresolved."""
    found = re.fullmatch(r"\$\{([\w.]+)\}", value) if isinstance(value, str) else None
    if found is None:
        return value
    section: Any = {**config, "hydra": {"job": {"name": "kernelsweep"}}}
    for name in found[1].split("."):
        section = section.get(name, value) if isinstance(section, dict) else value
    return section


def needs_trust(settings: Mapping[str, Any]) -> bool:
    return not all(_is_harmless(settings["_target_"], key, value) for key, value in settings.items())


def _check_plain(settings: dict[str, Any]) -> None:
    target = settings["_target_"]
    doubtful = [key for key, value in settings.items() if not _is_harmless(target, key, value)]
    if doubtful:
        raise UserError(
            f"The launcher in sweep.json has {doubtful[0]}={settings[doubtful[0]]!r:.200}, which could run code. "
            f"To run the jobs in this process, add --no-launcher. If you trust the sweep, add --trust {TRUST_NAME}."
        )


def _is_harmless(target: str, key: str, value: Any) -> bool:
    if key == "_target_":
        return target in KNOWN
    if key.startswith("_"):  # Hydra's instructions for instantiating.
        return False
    if value in (None, {}, []) or (key, value) == ("submitit_folder", OWN_FOLDER):
        return True
    plain = isinstance(value, int | float) or (isinstance(value, str) and _PLAIN.fullmatch(value))
    return key in KNOWN.get(target, ()) and bool(plain)
