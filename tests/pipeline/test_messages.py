"""The settings that a message names are data, and each interface is offered only those that it has."""

import ast
import copy
import json
import pickle
import re
import zipfile
from dataclasses import fields, is_dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import pipeline
from pipeline.config import GROUPS, Config, DatasetConfig
from pipeline.data.encoding import encode_table
from pipeline.data.python_input import encode_frame
from pipeline.data.readers import ReadOptions, read_whole
from pipeline.data.readers.matrix import read_matrix
from pipeline.data.typed import table_of
from pipeline.errors import UserError, errors_worded
from pipeline.kernels import RBF
from pipeline.learners.kernel.keys import build_kernels
from pipeline.support import messages
from pipeline.support.messages import Either, Message, Setting, as_keywords, worded
from pipeline.sweeps.datasets import load_dataset

ROOT = Path(pipeline.__file__).parents[1]
# All that a Python caller's errors and warnings can come from.
PACKAGES = tuple(
    f"pipeline/{name}" for name in ("data", "kernels", "objects", "tasks", "steps", "learners", "selection")
)

DROP = Setting("dataset.drop", ["a", "b c"])
ADVICE = Message("Leave them out ", Either(Message("with ", DROP), "of X"), ", or raise ", Setting("cv.inner"), ".")


@pytest.mark.parametrize(
    ("setting", "typed"),
    [
        (Setting("dataset.target"), "dataset.target"),
        (Setting("dataset.target", 3), "dataset.target=3"),
        (Setting("dataset.target", "3"), "'dataset.target=\"3\"'"),
        (Setting("dataset.header", False), "dataset.header=false"),
        (Setting("cv.scheme", None), "cv.scheme=null"),
        (DROP, "'dataset.drop=[a,\"b c\"]'"),
    ],
)
def test_as_a_string_a_message_is_the_command_lines(setting, typed):
    assert Message("Add ", setting) == f"Add {typed}"


def test_keywords_take_the_place_of_keys():
    spelling = as_keywords({"dataset.drop": "drop", "cv.inner": "inner"})
    assert worded(ADVICE, spelling) == "Leave them out with drop=['a', 'b c'], or raise inner=."


def test_a_setting_that_is_lacking_gives_way_to_other_words_or_else_stays_as_typed():
    assert worded(ADVICE, as_keywords({})) == "Leave them out of X, or raise cv.inner."


def test_either_needs_all_its_own_settings_but_not_those_of_an_inner_one():
    a, b, only_a = Setting("a", 1), Setting("b", 2), as_keywords({"a": "A"})
    assert worded(Message(Either(Message(a, " and ", b), "neither")), only_a) == "neither"
    assert worded(Message(Either(Message(a, Either(Message(" and ", b), " alone")), "neither")), only_a) == "A=1 alone"


def test_joining_keeps_the_settings():
    assert ("Test set: " + ADVICE + " Or " + DROP).parts == ("Test set: ", *ADVICE.parts, " Or ", DROP)
    assert worded("plain", as_keywords({})) == "plain"


def test_a_message_survives_pickling_and_copying_and_is_stored_as_text():
    error = pickle.loads(pickle.dumps(UserError(ADVICE)))
    for twin in (pickle.loads(pickle.dumps(ADVICE)), copy.deepcopy(ADVICE), error.message):
        assert (twin, worded(twin, as_keywords({}))) == (ADVICE, worded(ADVICE, as_keywords({})))
    assert json.loads(json.dumps(ADVICE)) == ADVICE


def test_the_outermost_interface_words_an_error():
    outer, inner = as_keywords({"dataset.drop": "drop"}), as_keywords({})
    with pytest.raises(UserError, match="with drop="), errors_worded(outer), errors_worded(inner):
        raise UserError(ADVICE)


def test_a_kernels_parameter_is_named_as_it_was_given():
    with pytest.raises(UserError, match=r"^scale must be a finite number above 0"):
        RBF(scale=-1)
    with pytest.raises(UserError, match=r"^kernel\.scale must be a finite number above 0"):
        build_kernels("rbf", {"scale": -1}, "vectors")


@pytest.mark.parametrize(
    ("cells", "remedy"),
    [
        (["1.731", "850", "2.200", "640", "3.100"], "If it marks thousands, convert the column to numbers."),
        (["1,3", "1", "1,2", "2,3", "3"], "If it is several answers, give the column the dtype 'category'."),
        ([*"12345", "refused"], "make it NaN.\n  If these are no measurements, give the column the dtype 'category'."),
        ([f"({n})" for n in range(20)], "If these are no measurements, give the column the dtype 'category'."),
        (["1 mg", "2 mg", "3 mg", "4 g"], "in one unit; or give the column the dtype 'category'."),
        ([f"word{n}" for n in range(1001)], "leave the column out of X."),
    ],
)
def test_a_dataframes_owner_is_offered_no_config_key(cells, remedy):
    with pytest.raises(UserError, match=f"{re.escape(remedy)}$") as caught:
        encode_frame(pd.DataFrame({"x": cells * 10}))
    assert "dataset." in caught.value.message


def test_nor_for_new_rows():
    _, layout, _ = encode_frame(pd.DataFrame({"x": ["1.5", "2.5", "3.5"]}))
    with pytest.raises(UserError, match=r"thousands, convert the column to numbers\.$"):
        encode_table(layout, table_of(pd.DataFrame({"x": ["1,731"]}), "X"))


def test_an_interface_with_only_the_reading_keys_is_offered_only_those(tmp_path):
    spelling = as_keywords({"dataset.decimal": "decimal"})
    (tmp_path / "k.csv").write_text("a;b\n1,3;1\n1;1\n1,2;1\n2,3;1\n3;1\n")
    with pytest.raises(UserError, match=r"(?s)add decimal='comma'\.(?!.*dataset)"), errors_worded(spelling):
        read_matrix(tmp_path / "k.csv", ReadOptions(), None)
    with zipfile.ZipFile(tmp_path / "two.zip", "w") as archive:
        archive.writestr("a.csv", "x\n1\n")
        archive.writestr("b.csv", "x\n1\n")
    with pytest.raises(UserError, match=r"name one table\.$"), errors_worded(spelling):
        read_whole(tmp_path / "two.zip", ReadOptions())


def test_notes_keep_their_settings_on_the_way_to_the_data_set(tmp_path):
    path = tmp_path / "old.csv"
    pd.DataFrame({"Größe": np.sin(np.arange(8)), "y": ["a", "b"] * 4}).to_csv(path, index=False, encoding="cp1252")
    notes = load_dataset(DatasetConfig("file", str(path), str(path))).notes
    spelled = [worded(note, as_keywords({"dataset.encoding": "encoding"})) for note in notes]
    note = "Not UTF-8, so read as Windows-1252. If letters look wrong, set encoding=."
    assert {note, f"Test set: {note}"} <= set(spelled)


def key_pattern():
    patterns = [f"{group}=" for group in GROUPS]
    for field in fields(Config):
        if is_dataclass(field.type):
            names = "|".join(inner.name for inner in fields(field.type))
            patterns.append(rf"{field.name}\.(({names})\b|\{{\}})")
        elif "_" in field.name:
            patterns.append(rf"{field.name}\b")
        else:  # An ordinary word, such as seed, is a key only with a value.
            patterns.append(f"{field.name}=")
    return re.compile(rf"\b({'|'.join(patterns)})")


def texts_in(node):
    """With their lines, and {} for each field of an f-string. Docstrings and the keys of Settings are passed over."""
    children = list(ast.iter_child_nodes(node))
    match node:
        case ast.Expr(ast.Constant()):
            return
        case ast.Call(ast.Name("Setting"), [key, *_]):
            children.remove(key)
        case ast.Compare():  # Text that is only compared is never shown.
            return
        case ast.Assign([ast.Name("keys")]) | ast.AnnAssign(ast.Name("keys")):  # Those that a learner uses.
            return
        case ast.Constant(str(text)):
            yield node.lineno, text
        case ast.JoinedStr(values):
            yield node.lineno, "".join(part.value if isinstance(part, ast.Constant) else "{}" for part in values)
            children = [part for part in values if not isinstance(part, ast.Constant)]
    for child in children:
        yield from texts_in(child)


def keys_as_text(source):
    pattern = key_pattern()
    return [(line, text) for line, text in texts_in(ast.parse(source)) if pattern.search(text)]


@pytest.mark.parametrize(
    ("source", "count"),
    [
        ('UserError("Set dataset.header.")', 1),
        ('UserError(f"{path}: use dataset=gram")', 1),
        ('UserError(f"kernel.{name} is wrong")', 1),
        ('UserError("Lower n_jobs, or add seed=1")', 1),
        ('Setting("cv.inner", "cv.outer")', 1),
        ('UserError(Setting(f"kernel.{name}"), " is no valid kernel. Plant a seed.")', 0),
        ('def f():\n    """For dataset.header."""', 0),
    ],
)
def test_the_search_for_keys_tells_text_from_data(source, count):
    assert len(keys_as_text(source)) == count


@pytest.mark.parametrize("package", PACKAGES)
def test_no_config_key_is_written_as_text(package):
    paths = [path.relative_to(ROOT).as_posix() for path in sorted((ROOT / package).rglob("*.py"))]
    found = [
        f"{path}:{line}: {text}"
        for path in paths
        for line, text in keys_as_text((ROOT / path).read_text(encoding="utf-8"))
    ]
    assert paths
    assert found == []


@pytest.mark.parametrize(
    ("word", "expected"),
    [
        (r"outputs\sweeps\run-1", r"outputs\sweeps\run-1"),
        ("search.C=[1,10]", '"search.C=[1,10]"'),
        ("C:\\my data\\", '"C:\\my data\\\\"'),
        ('dataset.drop=["a&b"]', r'"dataset.drop=[\"a&b\"]"'),
    ],
)
def test_words_are_quoted_for_windows_by_its_own_rules(word, expected, monkeypatch):
    assert messages.unquoted(f"'{word}'") == f"'{word}'"
    monkeypatch.setattr(messages, "WINDOWS", True)
    assert (messages.quote(word), messages.unquoted(f"'{word}'"), messages.unquoted(word)) == (expected, word, word)
