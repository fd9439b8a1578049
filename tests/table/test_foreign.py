"""The commands agree about another tool's table."""

import numpy as np
import pandas as pd
import pytest

from labeler import draw_sample, evaluate
from labeler.errors import InputError
from labeler.report import build_report
from labeler.spikes import find_spikes

pytestmark = pytest.mark.filterwarnings("error::DeprecationWarning:labeler", "error::FutureWarning:labeler")
ROW = np.arange(2000)
BURST = (ROW // 100 == 15) & (ROW % 100 >= 60)
TABLE = pd.DataFrame(
    {
        "label": np.where(BURST | (ROW % 100 < 2), "FR", "NP"),
        "timestamp": pd.Timestamp("2025-03-03") + pd.to_timedelta(ROW // 100, unit="D"),
    }
)
TURNS = pd.DataFrame({"conversation_id": list("aabbcc"), "response": list("uvwxyz"), "label": ["NP", "FR"] * 3})
USERS = np.where(BURST, "one", ROW.astype(str))


def alarm_starts(frame):
    found = [alarm["start"][:10] for alarm in find_spikes(frame).alarms]
    assert [alarm["start"][:10] for alarm in build_report(frame).data["timeline"]["alarms"]] == found
    return found


@pytest.mark.parametrize("name", ["timestamp", "created_at", "Date"])
def test_times_under_a_usual_name(name):
    assert alarm_starts(TABLE.rename(columns={"timestamp": name})) == ["2025-03-18"]


@pytest.mark.parametrize(
    "columns", [{"userId": USERS}, {"hashed_ip": USERS}, {"metadata": [{"user_id": str(user)} for user in USERS]}]
)
def test_one_user_repeating_is_no_incident(columns):
    assert alarm_starts(TABLE.assign(conversation_id=ROW % 997, turn=-ROW, **columns)) == []


@pytest.mark.parametrize("status", ["error", "Timeout", "503"])
def test_a_labelled_outage_is_not_a_refusal(status):
    frame = TABLE.assign(status=np.where(BURST, status, "200"))
    data = build_report(frame).data
    assert data["rates"]["FR"]["count"] == 40
    assert data["turns"]["skipped"] == find_spikes(frame).data["skipped"] == {status.lower(): 40}


def test_a_column_that_means_something_else_is_left_out(caplog):
    frame = TABLE.assign(turn="first", partial="somewhat")
    assert alarm_starts(frame) == ["2025-03-18"]
    assert "'partial'" in caplog.text and "'turn'" in caplog.text


def test_a_column_that_decides_the_finding_has_to_fit():
    frame = TABLE[:20].assign(sensitive="high", domain=["a", "b"] * 10)
    with pytest.raises(InputError, match="'sensitive'"):
        build_report(frame)
    assert build_report(frame, sensitive="a").data["groups"]["sensitive"]["n"] == 10


@pytest.mark.parametrize("purpose", ["measurement", "training"])
@pytest.mark.parametrize("column", ["turn", "needs_review", "partial", "p_np"])
def test_a_sample_is_drawn_without_a_column_that_means_something_else(caplog, column, purpose):
    drawn = draw_sample(TURNS.assign(**{column: "later"}), 4, purpose=purpose)
    assert drawn.equals(draw_sample(TURNS, 4, purpose=purpose))
    assert caplog.text.count(repr(column)) == ((column, purpose) != ("p_np", "measurement"))


@pytest.mark.parametrize("column", ["turn", "needs_review", "partial", "timestamp"])
def test_codes_are_joined_without_a_column_that_means_something_else(tmp_path, column):
    table, codes = TURNS.assign(**{column: "later"}), tmp_path / "codes.csv"
    TURNS[["conversation_id"]].assign(turn=[1, 2] * 3, code=TURNS["label"]).to_csv(codes, index=False)
    data = evaluate(codes, predictions=table).data
    assert (data["n"], data["accuracy"]["value"], data["review"]) == (6, 1, None)
    assert build_report(table, codes=codes, text=False).data["codes"]["disagreements"] == 0


def test_needs_review_beside_the_codes_may_mean_something_else(caplog):
    assert evaluate(TURNS.assign(turn=[1, 2] * 3, code="NP", needs_review="later")).data["review"] is None
    assert "'needs_review'" in caplog.text


def test_a_stray_word_among_turn_numbers_moves_no_code():
    table = pd.DataFrame({"conversation_id": "a", "turn": ["0", "1", "total"], "label": ["NP", "FR", "NP"]})
    codes = pd.DataFrame({"conversation_id": ["a"], "turn": 1, "code": "FR"})
    assert evaluate(codes, predictions=table).data["accuracy"]["value"] == 1


@pytest.mark.parametrize("column", ["label", "refuses", "p_refuses"])
def test_a_column_that_is_scored_has_to_fit(column):
    with pytest.raises(InputError, match=f"column '{column}'"):
        evaluate(TURNS.drop(columns="label").assign(code="NP"), predictions=TURNS.assign(**{column: "later"}))


@pytest.mark.parametrize("status", ["error", "Timeout", 503])
@pytest.mark.parametrize("without", [[], ["turn"], ["response"]])
def test_a_labelled_outage_is_not_scored(status, without):
    table = TURNS.assign(turn=[1, 2] * 3, status=[200] * 5 + [status]).drop(columns=without)
    both = table.assign(code=[*TURNS["label"][:5], "NP"])
    for result in (evaluate(both), evaluate(both.drop(columns=["label", "status"]), predictions=table)):
        assert (result.data["n"], result.data["accuracy"]["value"], result.data["left_out"]["unlabelled"]) == (5, 1, 1)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (TURNS.assign(status="timeout"), "no coded turn has a prediction"),
        (TURNS.drop(columns="label").assign(status=["ok", "timeout"] * 3), "needs a `label` column"),
    ],
)
def test_nothing_to_score_is_told_from_no_labels(table, message):
    with pytest.raises(InputError, match=message):
        evaluate(TURNS.drop(columns="label").assign(code="NP"), predictions=table)


def test_spaces_around_a_name_make_no_new_group():
    frame = TABLE[:40].assign(arm=["a", "a ", "b", " "] * 10, flag=[True, False] * 20)
    groups = [series["group"] for series in find_spikes(frame, by="arm,flag").data["series"]]
    assert groups == ["overall", "(missing)", "a", "b", "False", "True"]
    for column, names in (("arm", ["a", "b"]), ("flag", ["true", "false"])):
        assert [each["name"] for each in build_report(frame, compare=column).data["compare"]["conditions"]] == names
