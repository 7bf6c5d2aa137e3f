"""Numbers and parameters as the terminal and the plots show them."""

from typing import Any

SYMBOLS = {"sigma": "σ", "gamma": "γ"}
KERNEL_TITLES = {"rbf": "RBF", "rational_quadratic": "rational quadratic"}


def number(value: float) -> str:
    """Three significant digits, without an exponent for everyday sizes."""
    return f"{value:.0f}" if 1000 <= abs(value) < 1e6 else f"{value:.3g}"


def describe_params(params: dict[str, Any], equals: str = " = ", separator: str = ", ") -> str:
    shown = {name: value for name, value in params.items() if name != "scale"}
    return separator.join(f"{SYMBOLS.get(name, name)}{equals}{number(value)}" for name, value in shown.items())


def kernel_title(name: str) -> str:
    return KERNEL_TITLES.get(name, name)


def shorten(text: str, length: int) -> str:
    text = " ".join(text.split())
    return text if len(text) <= length else text[: length - 1] + "…"
