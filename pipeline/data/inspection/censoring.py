"""A time to an event, with a column that says whether the event was seen. Neither is an ordinary target."""

import re

import numpy as np
from scipy.stats import mannwhitneyu

from pipeline.data.cells import Mask
from pipeline.data.inspection.evidence import Evidence
from pipeline.data.names import in_words
from pipeline.data.questions import ask
from pipeline.support.arrays import Floats

_ENDPOINT = r"os|pfs|rfs|dfs|efs|dss|dmfs|pfi|dfi|css|mfs|surv(ival)?"
_UNIT = r"times?|t|days?|weeks?|wks?|months?|mos?|years?|yrs?|duration|durat|dur|length|len|spell|stop"
_END = r"deaths?|dead|died|deceased|relaps\w*|recur\w*|progress(ion|ed)|fail(ure|ed)?|events?|cens(or\w*)?"
_FOLLOWED = rf"{_ENDPOINT}|fu|fup|follow(ed)? ?up|obs|observ(ed|ation)|event|cens(or\w*)?|at risk|survived"
# These match a name's words, joined by spaces.
FOLLOW_UP = re.compile(
    rf"(.* )?(({_FOLLOWED}) ?({_UNIT})|({_UNIT}) ?(of )?({_FOLLOWED}))( .*)?"
    rf"|(.* )?({_UNIT}) ?(to|until|till|2) ?({_END}|last.*)( .*)?"
    rf"|(.* )?(follow ?up|survival)|{_ENDPOINT}|lenfol|tte|stime"
)
TIME = re.compile(rf"(({_UNIT})( in)? ?)+\d?")
TIME_TO = re.compile(rf"({_UNIT}) ?(to|until|till) (?P<what>.+)")
TIME_OF = re.compile(rf"({_UNIT}) ?(?P<after>.+)|(?P<before>.+?) ?({_UNIT})")
EVENT = re.compile(rf"(.* )?({_END}|alive|survived|fustat|fstat|delta|({_ENDPOINT}|vital) ?(status|stat|ind))( .*|\d)?")
CENSORED = re.compile(r"(.* )?cens(or\w*)?( .*)?|event( observed| occurred| indicator)?|observed|delta|e")
# Both names, with a bar between: pgtime and pgstat, t2 and d2, or dtime and death.
PAIR = re.compile(rf"(\w+?) ?time\|\1 ?stat(us)?|t(\d)\|d\3|(\w)time\|(?=\4)({_END})")
STATUS = re.compile(r"(.* )?(status|stat)\d?")
EVENT_VALUE = re.compile(r"(?i).*\b(dead|died|death|deceased|alive|living|censored|relapsed?|recurred)\b.*")
NOT_MODELLED = "use a tool for survival analysis: censored times are not modelled here"
FEWEST_TIMES, MOST_STATES = 10, 4
MOST_COLUMNS = 2000  # Half from each end.
CHANCE, PLAINLY = 1e-3, 0.75  # A p-value, and an AUC.
EARLIEST_YEAR = 1800


def censored_times(evidence: Evidence) -> None:
    """The target may be a censored time, and a column its event."""
    sample, categories = evidence.sample, evidence.sample.layout.categories
    if _could_be_times(sample.y):
        found = [
            name
            for name, states in _columns(evidence)
            if _are_censored(evidence.target, sample.y, name, states, categories.get(name, []))
        ]
        if found:
            _ask_about_times(evidence, found)


def censored_events(evidence: Evidence) -> None:
    """The target may be an event, and a column its time."""
    sample = evidence.sample
    if 1 < len(sample.classes) <= MOST_STATES:
        found = [
            name
            for name, values in _columns(evidence)
            if name not in sample.layout.categories
            and _could_be_times(values)
            and _are_censored(name, values, evidence.target, sample.y.astype(float), sample.names)
        ]
        if found:
            _ask_about_events(evidence, found)


def _columns(evidence: Evidence) -> list[tuple[str, Floats]]:
    if (X := evidence.columns) is None:
        return []
    features, kept = evidence.sample.layout.features, evidence.kept
    return [
        (name, X[:, at])
        for at, name in enumerate(features)
        if min(at, len(features) - 1 - at) < MOST_COLUMNS // 2 and name not in kept
    ]


def _ask_about_times(evidence: Evidence, events: list[str]) -> None:
    columns, event = list(map(evidence.reference, events)), repr(events[0])
    ask(
        f"The target {evidence.target!r} looks like a censored time, and column {event} like whether its event was "
        "seen. Where it was not, the true time is longer, so a regression would learn and score wrong times.",
        ("that is so", NOT_MODELLED),
        (f"every time is complete, and {event} is known when you predict", evidence.adding("keep", *columns)),
        (f"every time is complete, and {event} is known only afterwards", evidence.adding("drop", *columns)),
    )


def _ask_about_events(evidence: Evidence, times: list[str]) -> None:
    columns, time = list(map(evidence.reference, times)), repr(times[0])
    ask(
        f"Column {time} looks like a censored time, and the target {evidence.target!r} like whether its event was "
        "seen. The time is known only afterwards, and a row that was followed briefly may have had its event later.",
        ("that is so", f"{NOT_MODELLED}. Or predict the event within a fixed time, for the rows where that is known"),
        ("you want to predict the label as it is, however long the follow-up", evidence.adding("drop", *columns)),
        (f"{time} is known when you predict", evidence.adding("keep", *columns)),
    )


def _could_be_times(values: Floats) -> bool:
    return bool(np.fmin.reduce(values) >= 0) and len(np.unique(values[:10_000])) >= FEWEST_TIMES


def _are_censored(time: str, times: Floats, event: str, states: Floats, labels: list[str]) -> bool:
    """The plainer the names are, the less the values need to show."""
    if len(np.unique(states[:100])) > MOST_STATES + 1:
        return False
    known = ~np.isnan(times) & ~np.isnan(states)
    times, states = times[known], states[known]
    if not 1 < len(levels := np.unique(states)) <= MOST_STATES:
        return False
    sides = [states == level for level in levels]
    if any(_ends_with_the_study(times, side) for side in sides):
        return True
    time, event = in_words(time), in_words(event)
    if PAIR.fullmatch(f"{time}|{event}"):
        return True
    is_plain = bool(CENSORED.fullmatch(event))
    is_event = is_plain or bool(EVENT.fullmatch(event)) or any(map(EVENT_VALUE.fullmatch, labels))
    is_status = bool(STATUS.fullmatch(event))
    if (found := TIME_TO.fullmatch(time)) and found["what"][:5] in (word[:5] for word in event.split()):
        return True  # As days_to_readmission and readmitted.
    found = TIME_OF.fullmatch(time)
    is_its_time = bool(found and event == (found["after"] or found["before"]))  # As OS.time and OS.
    if FOLLOW_UP.fullmatch(time):
        return is_event or is_status or is_its_time or event == "outcome" or _differ(times, sides, PLAINLY)
    if is_its_time or TIME_TO.fullmatch(time):  # But those who do not smoke have no years of smoking.
        return (is_event or is_its_time) and all(times[side].any() for side in sides) and _differ(times, sides)
    if not TIME.fullmatch(time) or not (is_event or (is_status and all(map(str.isdigit, labels)))):
        return False
    return time == "time" or is_plain or (times.min() < EARLIEST_YEAR and _differ(times, sides))


def _ends_with_the_study(times: Floats, censored: Mask) -> bool:
    """Whether the rows without an event have the longest time, and the others have all sorts of shorter ones."""
    at_end = times == times.max()
    if censored.mean() < 0.25 or len(np.unique(times[~censored])) < FEWEST_TIMES:
        return False
    return bool(at_end[censored].mean() > 0.8 and at_end[~censored].mean() < 0.05)


def _differ(times: Floats, sides: list[Mask], least_auc: float = 0.5) -> bool:
    for side in sides:
        test = mannwhitneyu(times[side], times[~side], alternative="greater", method="asymptotic")
        if test.pvalue < CHANCE and test.statistic > least_auc * side.sum() * (~side).sum():
            return True
    return False
