"""What a column's name suggests. The values decide; a name only lowers or raises what they must show."""

import re
from functools import lru_cache

IDENTIFIER_NAME = re.compile(
    r"(?i:(.*[\s_.-])?(id|uuid|barcode)|id[\s_.-].*|unnamed: ?\d+|__index_level_\d+__)|.*[a-z]I[Dd]"
)
EDGE = 25  # Of a wide table's features, so many at each end can be an id that its name does not give away.
_NUMBERING = r"(id|ids|no|nr|num|number|code|name|key|ref|idx|index)"
_SUBJECT = (
    r"(patient|pat|pt|subject|subj|sub|participant|person|individual|respondent|volunteer|donor|animal|mouse|rat"
    r"|speaker|user|customer|client|student|child|family|household|litter)"
)
_CATEGORY = (
    r"(study ?)?(site|cent(er|re)|hospital|clinic|ward|lab|laboratory|batch|plate|scanner|machine|region|district|state"
    r"|county|country|province|zip|postal|post|store|branch|department|icd ?\d*)"
)
_TIME = r"(date|datetime|timestamp|time|t|ts|day|week|month|quarter|year|period|step|tick|frame|epoch|unix)"
_MEASUREMENT = (
    r"(age|weight|height|length|width|size|mass|bmi|income|salary|wage|price|cost|dose|score|count|total|area|volume"
    r"|population|pop|rate|base|baseline|iq|years|days|months)"
)


@lru_cache(maxsize=4096)
def in_words(name: str) -> str:
    """In lower case and with spaces, so that patientNo, PATIENT_NO and "Patient #" are alike."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name.replace("#", " no"))
    return " ".join(re.findall(r"[^\W_]+", spaced.lower()))


def is_subject(name: str) -> bool:
    """Such as patient or USUBJID. "Child" and "student" alone are often a count or a yes or no."""
    alone = r"patient|subject|subj|participant|person|individual|respondent|donor|animal|mouse|rat|speaker|qid"
    known = r"mrn|eid|rid|ptid|pid|usubjid|nhs (no|number)"
    return bool(re.fullmatch(rf"{alone}|{known}|(\w+ )?{_SUBJECT} ?{_NUMBERING}|id {_SUBJECT}", in_words(name)))


def is_id(name: str) -> bool:
    serial = rf"(\w+ )?(accession|serial|record|case|sample|specimen|visit|encounter|study|row) ?{_NUMBERING}"
    named = re.fullmatch(rf"accession|serial|seqn|sample|specimen|{serial}", in_words(name))
    return bool(named or IDENTIFIER_NAME.fullmatch(name)) or is_subject(name)


def is_numbering(name: str) -> bool:
    """An id, or a replicate's number."""
    return is_id(name) or bool(re.fullmatch(rf"(\w+ )?(rep|replicate|biorep|{_NUMBERING})", in_words(name)))


def is_category(name: str) -> bool:
    return bool(re.fullmatch(rf"{_CATEGORY}( ?{_NUMBERING})?", in_words(name))) and in_words(name) != "post"


def is_site(name: str) -> bool:
    """Where or with what a row was measured. A tumour's site is none."""
    of_what = r"study|trial|clinical|assessment|recruit\w*|collection|acquisition|scan\w*|imaging|mri|seq\w*"
    place = r"site|cent(er|re)|hospital|clinic|locality|batch|scanner"
    return bool(re.fullmatch(rf"(({of_what}) ?)?({place})( ?{_NUMBERING}| model| type)?", in_words(name)))


def is_time(name: str) -> bool:
    stamped = r"(\w+ )*(date|datetime|timestamp)( \w+)*|\w+ed (at|on)"
    return bool(re.fullmatch(rf"{_TIME}( ?{_NUMBERING}| ?(s|ms|sec|min|step|stamp|time))?|{stamped}", in_words(name)))


def is_measurement(name: str) -> bool:
    return bool(re.search(rf"\b{_MEASUREMENT}\d*\b", in_words(name))) and not is_id(name)


def may_be_code(name: str, at: int, width: int) -> bool:
    """Among thousands of counts, some would look like an id by chance."""
    return min(at, width - 1 - at) < EDGE or is_id(name) or is_category(name)
