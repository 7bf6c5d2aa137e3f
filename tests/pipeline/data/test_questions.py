import pytest

from pipeline import UserError
from pipeline.data.questions import ask, asking_together
from pipeline.support.messages import Setting, as_keywords, worded


def test_a_question_alone_is_raised_at_once_with_a_setting_for_each_reading():
    with pytest.raises(UserError) as caught:
        ask("It has -9.", ("it means no value", Setting("dataset.missing", [-9])), ("it is a slip", "correct it"))
    assert worded(caught.value.message, as_keywords({"dataset.missing": "missing"})).splitlines() == [
        "It has -9.",
        "  If it means no value, add missing=[-9].",
        "  If it is a slip, correct it.",
    ]


def test_questions_come_together_and_once_and_before_an_error_that_follows_from_them():
    with (
        pytest.raises(UserError, match=r"(?s)3 questions.*1\. First\.\n2\. Second\.\n3\. Broken\.$"),
        asking_together(),
    ):
        ask("First.")
        with asking_together():
            ask("Second.")
            ask("First.")
        raise UserError("Broken.")
