import pytest

from flowc_runtime import Record
from flowc_runtime.flow.selection import count_votes, match_keywords

DESKS = ["TechAgent", "billing_desk", "HRDesk", "$end"]


@pytest.mark.parametrize(
    ("answer", "options", "chosen"),
    [
        ("Unsafe", ["Safe", "Unsafe"], "Unsafe"),
        ("It is _unsafe_.", ["Safe", "Unsafe"], "Unsafe"),
        ("NOT_SAFE", ["Safe", "Block"], None),
        ("Safe, or unsafe", ["Safe", "Unsafe"], None),
        ("Denied.", ["Approve", "Reject"], None),
        ("**billing**.", ["BillingAudit", "Billing"], "Billing"),
        ("Ask BillingAudit", ["BillingAudit", "BillingDesk"], "BillingAudit"),
        ("Billing: a problem with the invoice", ["ITDesk", "Billing"], "Billing"),
        ("ask hr", DESKS, "HRDesk"),
        ("three technicians, in the end", DESKS, None),
        ("$end", DESKS, "$end"),
    ],
)
def test_an_option_is_chosen_by_its_name(answer, options, chosen):
    assert match_keywords(answer, options) == chosen


@pytest.mark.parametrize(
    ("answer", "chosen"),
    [
        ("HRDesk", "HRDesk"),
        ("HR says: Refunds", "billing_desk"),
        ("a day\noff, and a refund", "billing_desk"),
        ("a day\noff", "HRDesk"),
        ("我要退款", "billing_desk"),
        ("5€", "billing_desk"),
        ("nonrefundable", "TechAgent"),
        ("tech or billing", None),
    ],
)
def test_keywords_come_after_the_whole_answer_and_before_names(answer, chosen):
    keywords = dict.fromkeys(["hrd", "Refund", "退款", "€"], "billing_desk")
    assert match_keywords(answer, DESKS, keywords | {"day off": "HRDesk"}) == chosen


def test_the_default_is_for_no_match_and_not_for_several():
    assert match_keywords("?", DESKS, {"x": "HRDesk"}, "$end") == "$end"
    assert match_keywords("tech or hr", DESKS, default="$end") is None


class Verdict(Record):
    word: str
    score: float


@pytest.mark.parametrize(
    ("one", "other"),
    [("No.", "**no**"), ("No way!", "no  WAY"), ("“No.”", "'no'."), ("3.", "3")]
    + [
        ("It is ***42***", "it is `42`"),
        ("_Don’t_", '"don\'t"'),
        (5, "5"),
        ("a b", "ab"),
    ]
    + [(Verdict(word="No.", score=3), {"score": 3.0, "word": "no"})],
)
def test_the_same_answer_is_counted_together(one, other):
    assert count_votes({"A": "Yes", "B": one, "C": other}) == ["B"]


@pytest.mark.parametrize(
    ("one", "other"),
    [("-5", "5"), ("3.", "3.0"), ("3.0", "30"), (".5", "5"), ("2*3*4", "234")]
    + [("1 2", "12"), ("5'", '5"'), ("a_b_c", "abc"), ("C++", "C"), ("No?", "No")],
)
def test_different_answers_tie(one, other):
    assert count_votes({"A": one, "B": other}) == ["A", "B"]


def test_a_tie_names_only_the_leaders_in_order():
    assert count_votes(dict(zip("ABCDE", "xbaab"))) == ["B", "C"]


@pytest.mark.parametrize(
    "answer, chosen",
    [
        ("Not safe.", None),
        ("This isn’t at all **safe**", None),
        ("I cannot call it safe", None),
        ("It is not urgent", None),
        ("Non-urgent", None),
        ("No, it is safe", "Safe"),
        ("I found no fault. Safe.", "Safe"),
        ("The knot is safe", "Safe"),
    ],
)
def test_a_negated_word_chooses_nothing(answer, chosen):
    assert match_keywords(answer, ["Safe", "Risky"], {"urgent": "Risky"}) == chosen
