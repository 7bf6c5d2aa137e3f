"""Studies with one repeat, for the tests of other things. A small table gets ten by default, and so takes longer."""

from functools import partial

from PIL import Image

import pipeline
from pipeline.cli.main import COMMANDS
from pipeline.reporting.drawing import Drawing

# For a test that counts fits or scores, or holds them against scikit-learn's search.
EXACT = {"criterion": "metric", "race": False, "share_folds": False}
EXACT_WORDS = ("search.criterion=metric", "search.race=false", "cv.share_folds=false")

nested_cv = partial(pipeline.nested_cv, repeats=1)


def once(argv):
    """The words of a command, with one repeat if it is a study and names none."""
    words = [str(word) for word in argv]
    if (words and words[0] in COMMANDS) or any("cv.repeats" in word for word in words):
        return words
    return [*words, "cv.repeats=1"]


def leave_plots_blank(monkeypatch):
    """Each plot is still prepared, but it is saved as one pixel."""

    def save(_drawing, path, _whose):
        Image.new("1", (1, 1)).save(path.with_suffix(".png"))
        path.with_suffix(".svg").touch()

    monkeypatch.setattr(Drawing, "save", save)
