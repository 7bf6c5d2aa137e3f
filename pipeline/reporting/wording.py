"""Numbers and parameters as the terminal and the plots show them."""

import re
from typing import Any

SYMBOLS = {"sigma": "σ", "gamma": "γ"}
KERNEL_TITLES = {
    "rbf": "RBF",
    "rational_quadratic": "rational quadratic",
    "hellinger": "Hellinger",
    "weisfeiler_lehman": "Weisfeiler–Lehman",
    "shortest_path": "shortest-path",
    "mean_embedding": "mean-embedding",
    "embedding_rbf": "embedding RBF",
}


def number(value: float) -> str:
    """Three significant digits, without an exponent for everyday sizes."""
    return f"{value:.0f}" if 1000 <= abs(value) < 1e6 else f"{value:.3g}"


def describe_params(params: dict[str, Any]) -> str:
    """A scale is left out where the width that it gave is there."""
    shown = []
    for key, value in params.items():
        part, dot, name = key.rpartition(".")
        if name != "scale" or not {f"{part}{dot}sigma", f"{part}{dot}c"} & params.keys():
            text = number(value) if type(value) in (int, float) else value
            shown.append(f"{part}{dot}{SYMBOLS.get(name, name)} = {text}")
    return ", ".join(shown)


def describe_choice(record: dict[str, Any], fit: dict[str, Any], key: str = "params") -> str:
    """What one of a record's folds, or its final model, selected. A γ from the data is no choice."""
    chosen = {name: value for name, value in fit[key].items() if name in fit["candidate"] or "gamma" not in name}
    return (f"{kernel_title(fit['kernel'])}, " if len(record["family_wins"]) > 1 else "") + describe_params(chosen)


def describe_wins(wins: dict[str, int]) -> str:
    ranked = sorted(wins.items(), key=lambda item: -item[1])
    return f"Outer folds won: {', '.join(f'{family} {count}' for family, count in ranked)}."


def kernel_title(family: str) -> str:
    return re.sub(r"\w+", lambda word: KERNEL_TITLES.get(word[0], word[0]), family).replace(" * ", " × ")


def printable(text: str) -> str:
    """On one line, and with no control characters."""
    return re.sub("[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]", "�", " ".join(text.split()))


def shorten(text: str, length: int) -> str:
    text = printable(text)
    return text if len(text) <= length else text[: length - 1] + "…"


def describe_model(record: dict[str, Any]) -> str:
    """All that someone needs to fit the final model again."""
    final = record["final"]
    scales = {name: value for name, value in final["candidate"].items() if name.endswith("scale")}
    family = f"{kernel_title(final['kernel'])}, " if len(record["family_wins"]) > 1 else ""
    relative = scales and describe_params(scales) not in describe_params(final["params"])
    return family + describe_params(final["params"]) + (f" ({describe_params(scales)})" if relative else "")
