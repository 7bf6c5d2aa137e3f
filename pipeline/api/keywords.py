"""From Python's keywords to a config. Every declared option is one, so none is listed here."""

import functools
import inspect
import os
import textwrap
from collections.abc import Callable, Collection, Iterable, Mapping
from copy import deepcopy
from numbers import Integral
from typing import Any, TypeVar

import numpy as np
import yaml
from sklearn.utils import check_random_state

from pipeline.config import CONFIG_DIR, GROUPS, OPTIONS, Config
from pipeline.errors import UserError, check_choice, check_whole, listed, suggestion
from pipeline.options import Option, Takes
from pipeline.selection.resampling import Listed
from pipeline.support.messages import Setting
from pipeline.support.resources import available_cores

Function = TypeVar("Function", bound=Callable[..., Any])
Keys = dict[str, Any]  # Values by config key.
# Python has no need to name a function. It gives the object itself, in place of the learner, kernel or scaling.
KEY_OF = {one.keyword: key for key, one in OPTIONS.items() if one.keyword and not key.endswith(".function")}
# The command line can only give these as text.
WORDS = {Takes.NAME: "a name or a position", Takes.FILE: "a path", Takes.ADDRESS: "an address as text"}
WORDS |= dict.fromkeys([Takes.TEXT, Takes.EXPRESSION], "a string")


def spelled(keys: Collection[str]) -> dict[str, str]:
    """For messages: the keyword of each of these keys, and of a group such as `kernel`."""
    spelling = {key: keyword for keyword, key in KEY_OF.items() if key in keys}
    spelling |= {key.removesuffix(".name"): keyword for key, keyword in spelling.items()}
    return spelling | ({"preprocess.function": "preprocess"} if "preprocess.scale" in keys else {})


def taking(keys: Collection[str]) -> Callable[[Function], Function]:
    """Put the options with these keys in the signature and the docstring of a function that has `**keywords`.

    The function describes only those that take more in Python than on the command line.
    """

    def decorate(function: Function) -> Function:
        signature, text = inspect.signature(function), inspect.getdoc(function) or ""
        *own, _ = signature.parameters.values()
        added = {name: OPTIONS[key] for name, key in KEY_OF.items() if key in keys and name not in signature.parameters}
        parameters = [inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None) for name in added]
        function.__signature__ = signature.replace(parameters=[*own, *parameters])  # type: ignore[attr-defined]
        keywords, fill = spelled(KEY_OF.values()), textwrap.TextWrapper(116, "    ", "    ").fill
        entries = "".join(f"\n{name}\n{fill(_described(option, keywords))}" for name, option in added.items())
        function.__doc__ = text.replace("\n\nReturns\n", f"{entries}\n\nReturns\n")
        return function

    return decorate


def _described(option: Option, keywords: Mapping[str, str]) -> str:
    is_told = option.usually or option.default is None
    return option.docstring(keywords) + ("" if is_told else f" Default: {option.default!r}.")


def given_to(function: Callable[..., Any], arguments: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments that differ from their defaults. A keyword that the function lacks is refused."""
    parameters = inspect.signature(function).parameters
    for name in arguments.keys() - parameters.keys():
        by_last_name = {key.rpartition(".")[2]: keyword for keyword, key in KEY_OF.items() if keyword in parameters}
        hint = f" Did you mean {by_last_name[name]}?" if name in by_last_name else suggestion(name, parameters)
        if KEY_OF.get(name, "").startswith("dataset."):
            hint = " It says how to read the data, so give it to read_data."
        raise TypeError(f"{function.__name__}() got an unexpected keyword argument {name!r}.{hint}")
    return differing(arguments, {name: one.default for name, one in parameters.items() if name in arguments})


def differing(arguments: Mapping[str, Any], defaults: Mapping[str, Any]) -> dict[str, Any]:
    return {
        name: value
        for name, default in defaults.items()
        if type(value := arguments[name]) is not type(default) or value != default
    }


def as_keys(keywords: Mapping[str, Any]) -> Keys:
    """None leaves a key at its default, but for `random_state` and `class_weight`, where it is a choice."""
    keys: Keys = {}
    for name, value in keywords.items():
        match KEY_OF[name], value:
            case "seed", None | np.random.RandomState():  # As in scikit-learn, None draws from NumPy's generator.
                keys["seed"] = int(check_random_state(value).randint(2**31))
            case key, None if key != "model.class_weight":
                pass
            case ("learner.params" | "kernel.params") as key, Mapping():  # A tuple may be one value there.
                keys[key] = {
                    name: as_in_a_config(key, one) if isinstance(one, np.ndarray | range) else one
                    for name, one in value.items()
                }
            case "n_jobs", _:
                keys["n_jobs"] = _threads(value)
            case "learner.name", _ if not isinstance(value, str):
                keys |= {"learner.name": "custom", "learner.function": value}
            case "preprocess.scale", _ if hasattr(value, "fit"):
                keys["preprocess.function"] = value
            case ("cv.outer" | "cv.inner") as key, Iterable() if not isinstance(value, str):
                keys[key] = Listed(list(value))
            case key, _:
                keys[key] = as_in_a_config(key, value)
                if (wanted := WORDS.get(OPTIONS[key].takes)) and not all(
                    isinstance(one, str | int) for one in _each(key, keys[key])
                ):
                    raise UserError(f"{name}= takes {wanted}, but was given an object of type {type(value).__name__}.")
    return keys


def _each(key: str, value: Any) -> list[Any]:
    return value if isinstance(value, list) and OPTIONS[key].takes is Takes.FILE else [value]


def _threads(n_jobs: Any) -> int:
    if isinstance(n_jobs, Integral) and n_jobs < 0:
        return max(1, available_cores() + 1 + int(n_jobs))
    check_whole("n_jobs (or -1 for all cores)", n_jobs, 1)
    return int(n_jobs)


def as_in_a_config(key: str, value: Any) -> Any:
    """Plain values and lists. `missing={"age": [98, 99]}` is `["age=98", "age=99"]`."""
    if key == "dataset.missing" and isinstance(value, dict):
        return [f"{column}={marker}" for column, markers in value.items() for marker in listed(markers)]
    if key == "dataset.blocks" and isinstance(value, Mapping):
        return {name: as_in_a_config("", columns) for name, columns in value.items()}
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if hasattr(value, "tolist"):
        return value.tolist()
    is_list = isinstance(value, Iterable) and not isinstance(value, str | Mapping)
    return [as_in_a_config(key, one) for one in value] if is_list else value


def typed(keys: Keys) -> list[str]:
    """As the command line lists them."""
    return [key.removesuffix(".name") for key in keys]


def composed(keys: Keys, defaults: Keys) -> Config:
    """What Hydra would compose from conf/. `defaults` yield to the learner, the data, the preset and then `keys`."""
    config, chosen = Config(), defaults | keys
    check_choice(Setting("preset"), preset := chosen.get("preset", config.preset), _files("preset"))
    later = _set_by("dataset", chosen.get("dataset.name")) | _set_by("preset", preset) | keys
    chosen = defaults | _set_by("learner", (defaults | later).get("learner.name")) | later
    groups: Keys = {}
    for group in ("learner", "kernel", "solver"):
        name = chosen.pop(f"{group}.name", getattr(config, group).name)
        if not isinstance(name, str):  # An object has settings of its own.
            groups |= dict.fromkeys(f"{group}.{key}" for key in vars(getattr(config, group)))
        groups |= {f"{group}.name": name} | _set_by(group, name)
    return config.changed(groups | chosen)


def _set_by(group: str, name: Any) -> Keys:
    """Nothing for an object, or for a name that has no file."""
    return deepcopy(_files(group).get(name, {})) if isinstance(name, str) else {}


@functools.cache
def _files(group: str) -> dict[str, Keys]:
    files = {}
    for path in sorted((CONFIG_DIR / group).glob("*.yaml")):
        content = yaml.safe_load(path.read_text(encoding="utf-8"))
        # Such as {"override /kernel": "rbf"}.
        choices = [choice for entry in content.pop("defaults", []) for choice in entry.items()]
        keys = {f"{words.partition('/')[2].partition('@')[0]}.name": name for words, name in choices}
        for section, values in ({group: content} if group in GROUPS else content).items():
            is_section = isinstance(values, dict)
            keys |= {f"{section}.{key}": value for key, value in values.items()} if is_section else {section: values}
        files[path.stem] = keys
    return files
