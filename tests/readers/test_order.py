"""Tables with one message a row that are not in the order in which the messages were sent."""

import pytest

SENT = [("user", "Q1"), ("assistant", "A1"), ("user", "Q2"), ("assistant", "A2")]
PAIRS = [("Q1", "A1"), ("Q2", "A2")]
EACH = [f"2025-01-01T10:0{minute}:00" for minute in range(4)]


def rows(column, values, order):
    return [
        {"conversation_id": name, column: values[at], "role": SENT[at][0], "content": SENT[at][1]}
        for at in order
        for name in "ba"
    ]


@pytest.mark.parametrize(
    ("column", "values", "order"),
    [
        ("timestamp", EACH, [3, 2, 1, 0]),
        ("timestamp", EACH, [2, 0, 3, 1]),
        ("timestamp", [None, EACH[1], None, EACH[3]], [3, 2, 1, 0]),
        ("created_at", [EACH[0], EACH[0], EACH[1], EACH[1]], [3, 2, 1, 0]),
        ("created_at", [EACH[0], EACH[0], EACH[1], EACH[1]], [2, 3, 0, 1]),
        ("turn", [1, 2, 9, 10], [1, 0, 3, 2]),
        ("turn", [1, 1, 2, 2], [1, 3, 2, 0]),
    ],
)
def test_each_reply_gets_its_own_prompt(read, caplog, column, values, order):
    given = rows(column, values, order)
    if None in values:  # A row without a time belongs with the row before it.
        given.sort(key=lambda row: row["conversation_id"], reverse=True)
    turns = read(given)
    assert turns.get("prompt", "response") == PAIRS * 2
    assert turns.get("conversation_id", "turn") == [("b", 1), ("b", 2), ("a", 1), ("a", 2)]
    assert turns.tally.records_read == 8 and "sorted by it" in caplog.text


def test_numbers_that_start_again_and_one_slow_clock_change_nothing(read, caplog):
    again = rows("turn", [1, 2, 3, 4], [0, 1, 2, 3] * 2)[::2]
    seconds = [10, 11, 20, 19, 30, 31, 40, 41]
    skewed = [
        row | {"timestamp": 1735000000 + at}
        for row, at in zip(rows("n", "abcd", [0, 1, 2, 3] * 2)[::2], seconds, strict=True)
    ]
    for given in (again, skewed):
        assert read(given).get("prompt", "response") == PAIRS * 2
    assert "sorted" not in caplog.text
