"""Doubts whose readings give different results, and none of which is safe. The user settles them before any fit."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar

from pipeline.errors import UserError
from pipeline.support.messages import Message, Part, Setting

# A condition such as "it means no value", and the setting that confirms it or else what to do, such as "correct it".
Reading = tuple[str, Part]
_open: ContextVar[list[Message] | None] = ContextVar("questions", default=None)


class Unanswered(UserError):
    """The data can be read, but not without the user's answer."""


def ask(evidence: Part, *readings: Reading) -> None:
    """Raises at once. Within `asking_together` it returns, and the caller goes on with the likeliest reading."""
    question = Message(evidence)
    for condition, answer in readings:
        question += Message(f"\n  If {condition}, ", "add " if isinstance(answer, Setting) else "", answer, ".")
    if (questions := _open.get()) is None:
        raise Unanswered(question)
    if question not in questions:
        questions.append(question)


@contextmanager
def asking_together() -> Iterator[None]:
    """All questions of the block come in one error. An error in it comes last, since an answer may remove it."""
    if _open.get() is not None:
        yield
        return
    questions: list[Message] = []
    token = _open.set(questions)
    try:
        yield
    except UserError as error:
        if not questions:
            raise
        questions.append(error.message)
    finally:
        _open.reset(token)
    if questions:
        raise Unanswered(_together(questions)) from None


def _together(questions: Sequence[Message]) -> Message:
    if len(questions) == 1:
        return questions[0]
    text = Message(f"The data leaves {len(questions)} questions open. Where two answers set one list, join them.")
    for number, question in enumerate(questions, 1):
        text += Message(f"\n{number}. ", question)
    return text
