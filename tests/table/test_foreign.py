"""`report` and `spikes` agree about another tool's table."""

import numpy as np
import pandas as pd
import pytest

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
