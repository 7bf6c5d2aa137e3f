"""The grammar of a sweep's words. What is typed after key= arrives as typed: Hydra would read 1_1 as 11."""

import argparse
import json
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import HydraException

from pipeline.config import OPTIONS
from pipeline.errors import UserError
from pipeline.options import Takes


@dataclass(frozen=True)
class Arguments:
    overrides: list[str]
    multirun: bool
    config_dir: str | None
    help: bool
    version: bool
    hydra_flags: list[str]  # Those that have Hydra print something and run nothing.


def parse_arguments(argv: list[str]) -> Arguments:
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False, exit_on_error=False)
    parser.add_argument("--multirun", "-m", action="store_true")
    parser.add_argument("--config-dir", "-cd")
    parser.add_argument("--help", "-h", action="store_true")
    parser.add_argument("--version", action="store_true")
    parser.add_argument("--cfg", "-c", choices=["job", "hydra", "all"])
    parser.add_argument("--resolve", action="store_true")
    parser.add_argument("--info", "-i", nargs="?", const="all")
    try:
        known, words = parser.parse_known_args(argv)
    except argparse.ArgumentError as error:
        raise UserError(f"{error}. See --help.") from None
    for word in words:
        if word.startswith("-") or ("=" not in word and not word.startswith("~")):
            raise UserError(
                f"{word!r} is neither a command nor a key=value setting. Write values without spaces, as in "
                "kernel=rbf or 'search.C=[1,10]'. See --help."
            )
    if known.config_dir and not Path(known.config_dir).is_dir():
        raise UserError(f"--config-dir {known.config_dir} is not a folder.")
    if known.resolve and not known.cfg:
        raise UserError("--resolve changes what --cfg prints. Add --cfg job.")
    flags = ["--info", known.info] if known.info else []
    flags = ["--cfg", known.cfg, *(["--resolve"] if known.resolve else [])] if known.cfg else flags
    overrides = [for_hydra(word, multirun=known.multirun) for word in words]
    return Arguments(overrides, known.multirun, known.config_dir, known.help, known.version, flags)


def takes(key: str) -> Takes:
    """Also for one of the names in a grid of parameters, and for a key that is not ours."""
    for known, option in OPTIONS.items():
        if key == known or (option.takes is Takes.PARAMS and key.startswith(f"{known}.")):
            return option.takes
    return Takes.VALUE


PATHS = {Takes.FILE, Takes.FOLDER}
TEXTS = {*PATHS, Takes.ADDRESS, Takes.TEXT}
LISTS = {Takes.NAMES, Takes.NAME_OR_NAMES}
AS_TYPED = {*TEXTS, Takes.NAME, *LISTS}

_QUOTED = r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*\""""
# A quotation mark opens an item only at its start, so patient's age needs no care.
_TOKEN = re.compile(rf"(?<![^\s\[{{(,:])(?:{_QUOTED})(?=\s*([,\]}}):]|$))|\\.|.", re.DOTALL)
_WHOLE = re.compile(r"0|-?[1-9]\d*", re.ASCII)
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", re.ASCII)
_PLAIN = re.compile(r"(?!(true|false|null|inf|nan)$)[a-z_][\w./-]*", re.ASCII | re.IGNORECASE)
# Hydra's own means, which someone who writes them intends: escapes, interpolations and sweeps.
_DELIBERATE = re.compile(r".*(\\[()\[\]{}:=, ]|\$\{).*|(range|choice|glob|sort|shuffle|int|str)\(.*\)")


def for_hydra(word: str, *, multirun: bool = True) -> str:
    """`key=value`, with quotation marks around each item that Hydra's grammar would change or reject."""
    prefix, _, value = word.partition("=")
    kind = takes(prefix.lstrip("+"))
    if not value or value == "null":
        return word
    if kind is Takes.EXPRESSION:
        return word if value[0] in "'\"" else f"{prefix}={','.join(map(_quoted, _split(value)))}"
    items = _split(value)
    if kind in AS_TYPED:
        if _is_one_text(kind, value, items, multirun):
            return f"{prefix}={_quoted(value)}"
        return f"{prefix}={','.join(_choice(kind, item) for item in items)}"
    if kind is Takes.WEIGHTS:
        return f"{prefix}={','.join(map(_class_weights, items))}"
    if kind is Takes.PARAMS:
        return f"{prefix}={','.join(map(_parameters, items))}"
    return word if value[0] in "'\"[{" or _parses(value) else f"{prefix}={_quoted(value)}"


def value_of(key: str, text: str) -> Any:
    """For a command that changes a stored setting, where there is neither a sweep nor an interpolation."""
    if takes(key) in TEXTS and not (takes(key) is Takes.FILE and text.startswith("[")):
        return None if text == "null" else text
    try:
        override = OverridesParser.create().parse_override(for_hydra(f"{key}={text}", multirun=False))
    except HydraException:
        raise UserError(f"Cannot read the value of {key}, {text!r}.") from None
    return text if override.is_sweep_override() else override.value()


def class_weights(composed: Any) -> Any:
    """Hydra's grammar has no quotation marks for a mapping's keys, so odd labels pass through it as JSON."""
    if isinstance(composed, str) and composed.startswith("{"):
        with suppress(ValueError):
            return json.loads(composed)
    return composed


def _is_one_text(kind: Takes, value: str, items: list[str], multirun: bool) -> bool:
    if re.fullmatch(_QUOTED, value):
        return False
    if kind in PATHS and _exists(value):
        return True
    if kind is Takes.ADDRESS and "://" in value:
        return True
    in_a_sentence = not multirun and len(items) > 1 and value.count(", ") == value.count(",")
    return "" in items or (in_a_sentence and kind is not Takes.NAMES)


def _choice(kind: Takes, item: str) -> str:
    """One of a sweep's values."""
    if item == "null":
        return item
    if kind in (*LISTS, Takes.FILE) and item.startswith("[") and item.endswith("]"):
        return f"[{','.join(_text(one, numbers=kind in LISTS) for one in _split(item[1:-1]) if one)}]"
    return _text(item, numbers=kind not in TEXTS)


def _text(item: str, *, numbers: bool) -> str:
    if _PLAIN.fullmatch(item) or (numbers and _WHOLE.fullmatch(item)):
        return item
    if (re.fullmatch(_QUOTED, item) or _DELIBERATE.fullmatch(item)) and _parses(item):
        return item
    return _quoted(item)


def _class_weights(item: str) -> str:
    if not (item.startswith("{") and item.endswith("}")):
        return item if _parses(item) else _quoted(item)
    pairs = [[part.strip() for part in entry.rpartition(":")[::2]] for entry in _split(item[1:-1]) if entry]
    if all(_text(label, numbers=True) == label and label[0] not in "'\"" for label, _ in pairs):
        return item
    weights = {}
    for label, weight in pairs:
        if not label or not _NUMBER.fullmatch(weight):
            raise UserError(f"model.class_weight takes a number for each label, as in {{rare:3}}, not {item}.")
        name = OverridesParser.create().parse_override(f"key={_text(label, numbers=False)}").value()
        weights[str(name)] = float(weight)
    return _quoted(json.dumps(weights, ensure_ascii=False))


def _parameters(item: str) -> str:
    """A custom kernel's or a learner's are numbers, truth values or words."""
    if item.startswith("[") and item.endswith("]"):
        return f"[{','.join(_parameters(one) for one in _split(item[1:-1]) if one)}]"
    if item.startswith("{") and item.endswith("}"):
        entries = (entry.partition(":") for entry in _split(item[1:-1]) if entry)
        return "{" + ",".join(f"{name}:{_parameters(value.strip())}" for name, _, value in entries) + "}"
    if _NUMBER.fullmatch(item) or item.lower() in ("true", "false", "null") or item.startswith("float("):
        return item
    return _text(item, numbers=True)


def _split(text: str) -> list[str]:
    """At the commas outside brackets and quotation marks."""
    items, depth = [""], 0
    for token in (found[0] for found in _TOKEN.finditer(text)):
        depth = max(0, depth + (token in ("(", "[", "{")) - (token in (")", "]", "}")))
        if token == "," and depth == 0:
            items.append("")
        else:
            items[-1] += token
    return [item.strip() for item in items]


def _quoted(value: str) -> str:
    return QuotedString(value.replace("${", r"\${"), Quote.single).with_quotes()


def _parses(value: str) -> bool:
    try:
        OverridesParser.create().parse_override(f"key={value}")
    except HydraException:
        return False
    return True


def _exists(path: str) -> bool:
    try:
        return Path(path).expanduser().exists()
    except (OSError, RuntimeError):
        return False
