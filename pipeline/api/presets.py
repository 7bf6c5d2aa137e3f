"""What a preset's file sets, as the arguments of the Python interface."""

from typing import Any

import yaml

from pipeline.config import CONFIG_DIR
from pipeline.errors import check_choice
from pipeline.learners.svm.kernel_keys import build_kernels
from pipeline.objects import VECTORS

ARGUMENTS = {"scale": "preprocess"}  # Where the argument has another name than the key.


def preset_arguments(name: str | None) -> dict[str, Any]:
    if name is None:
        return {}
    check_choice("preset", name, sorted(path.stem for path in CONFIG_DIR.glob("preset/*.yaml")))
    content = _read("preset", name)
    arguments = {
        ARGUMENTS.get(key, key): value
        for section in ("preprocess", "search", "cv")
        for key, value in content.get(section, {}).items()
    }
    for choice in content.get("defaults", []):
        kernel = _read("kernel", choice["override /kernel"])
        arguments["kernel"] = build_kernels(kernel.pop("name"), kernel, VECTORS)
    return arguments


def _read(group: str, option: str) -> dict[str, Any]:
    return yaml.safe_load((CONFIG_DIR / group / f"{option}.yaml").read_text(encoding="utf-8")) or {}
