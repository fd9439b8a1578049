"""What operators' data does, through the command line."""

import numpy as np
import pandas as pd
import pytest


def days(result):
    return [(alarm["group"], alarm["start"][5:10], alarm["end"][5:10]) for alarm in result["alarms"]]


@pytest.mark.parametrize("history", [7, 14, 30])
@pytest.mark.parametrize("volume", [200, 2000])
def test_volume_decides_what_is_a_spike(spikes, traffic, steady, history, volume):
    before = steady(history, turns=volume)
    assert spikes(traffic([*before, (1, 5)]))["status"] == "ok"
    (alarm,) = spikes(traffic([*before, (160, 2000)]))["alarms"]
    assert (alarm["count"], alarm["turns"], alarm["state"]) == (160, 2000, "ongoing")
    assert alarm["baseline_rate"] == pytest.approx(sum(k for k, _ in before) / (history * volume))
    assert alarm["baseline_rate"] < alarm["low"] < 0.08 < alarm["high"]


@pytest.mark.parametrize(("last", "alarms"), [((2, 200), 0), ((2, 2), 0), ((8, 200), 1), ((200, 200), 1)])
def test_baseline_of_zero(spikes, traffic, last, alarms):
    assert len(spikes(traffic([(0, 200)] * 14 + [last]))["alarms"]) == alarms


def test_baseline_of_all_refusals(spikes, traffic):
    assert spikes(traffic([(50, 50)] * 20))["status"] == "ok"


def test_low_volume(spikes, traffic, steady):
    assert days(spikes(traffic([*steady(14, 0.05, 12), (8, 12), (0, 12)]))) == [("overall", "03-17", "03-18")]


def test_short_history_is_not_all_clear(spikes, traffic, steady, cli, tmp_path):
    assert spikes(traffic([*steady(3), (200, 500)]))["status"] == "insufficient_history"
    assert "Too little history" in cli("spikes", tmp_path / "labels.parquet").out


def test_consecutive_windows_are_one_incident_and_leave_the_baseline_alone(spikes, traffic, steady):
    counts = [*steady(20), (100, 500), (150, 500), (100, 500), *steady(4), (40, 500), *steady(3)]
    result = spikes(traffic(counts))
    assert days(result) == [("overall", "03-23", "03-26"), ("overall", "03-30", "03-31")]
    assert result["alarms"][1]["baseline_rate"] < 0.025


def test_spike_among_the_first_windows_does_not_hide_the_next(spikes, traffic, steady):
    assert days(spikes(traffic([*steady(2), (200, 500), *steady(14), (40, 500)]))) == [("overall", "03-20", "03-21")]


def test_lasting_shift_is_reported_once_then_becomes_the_baseline(spikes, traffic, steady):
    first, second = spikes(traffic([*steady(20), *steady(40, 0.08), (120, 500)]))["alarms"]
    assert (first["start"][:10], first["state"]) == ("2025-03-23", "new_normal")
    assert second["baseline_rate"] == pytest.approx(0.08, abs=0.01)


def test_jump_on_top_of_a_shift_is_a_new_incident(spikes, traffic, steady):
    result = spikes(traffic([*steady(20), *steady(9, 0.08), (200, 500)]))
    assert days(result) == [("overall", "03-23", "04-01"), ("overall", "04-01", "04-02")]


def test_fall_is_no_alarm_and_the_return_is(spikes, traffic, steady):
    result = spikes(traffic([*steady(20, 0.1), *steady(14), (50, 500)]))
    assert days(result) == [("overall", "04-06", "04-07")]


def test_nightly_batch_is_learnt(spikes, traffic, steady):
    counts = [(30, 100) if hour % 24 == 20 else count for hour, count in enumerate(steady(24 * 10, turns=100))]
    counts[-10] = (30, 100)
    starts = [alarm["start"][8:13] for alarm in spikes(traffic(counts, step="1h"), "--window", "1h")["alarms"]]
    assert starts == ["03T20", "04T20", "05T20", "12T14"]


def test_order_gaps_and_missing_times(spikes, traffic, steady):
    frame = traffic([*steady(10), *[(0, 0)] * 9, *steady(5), (80, 500), *steady(2)]).sample(frac=1, random_state=0)
    frame.iloc[:100, 1] = pd.NaT
    frame.iloc[100, 1] = pd.Timestamp("1999-01-01", tz="UTC")
    result = spikes(frame)
    assert days(result) == [("overall", "03-27", "03-28")]
    assert result["skipped"] == {"no_timestamp": 100}


def test_days_follow_the_local_clock(spikes, traffic, steady):
    frame = traffic(steady(24 * 30, turns=20), step="1h")
    frame.loc[frame["timestamp"].between("2025-03-29 23:00Z", "2025-03-30 21:59Z"), "label"] = "FR"
    (alarm,) = spikes(frame, "--timezone", "Europe/Berlin")["alarms"]
    assert (alarm["start"], alarm["end"]) == ("2025-03-30T00:00:00+01:00", "2025-03-31T00:00:00+02:00")
    assert alarm["turns"] == 23 * 20


def test_hour_that_comes_twice(spikes, traffic, steady):
    frame = traffic([*steady(25), (100, 500), *steady(3)], start="2025-10-25", step="1h")
    (alarm,) = spikes(frame, "--window", "1h", "--timezone", "Europe/Berlin")["alarms"]
    assert (alarm["start"], alarm["turns"]) == ("2025-10-26T02:00:00+01:00", 500)


@pytest.mark.parametrize("label", [None, "FR"])
def test_backend_errors_are_not_refusals(spikes, traffic, steady, label):
    errors = traffic([(0, 400)], start="2025-03-20", status="error").assign(label=label)
    result = spikes(pd.concat([traffic(steady(20), status="ok"), errors]))
    assert (result["status"], result["skipped"]) == ("ok", {"error": 400})


@pytest.mark.parametrize("rate", [0, 0.02])
@pytest.mark.parametrize("hours", [1, 8])
@pytest.mark.parametrize("column", ["conversation_id", "user_id", "prompt"])
def test_one_user_repeating_is_no_alarm_but_many_users_are(spikes, traffic, steady, column, hours, rate):
    burst = traffic([(60, 60)] * hours, start="2025-03-03 20:00", step="1h")
    frame = pd.concat([traffic(steady(30, rate, 200), step="1h"), burst], ignore_index=True)
    frame[column] = frame.index.astype(str)
    assert len(spikes(frame, "--window", "1h")["alarms"]) == 1
    frame.loc[frame.index[-len(burst) :], column] = "again"
    result = spikes(frame, "--window", "1h")
    assert result["alarms"] == []
    assert "Repeats" in result["warnings"][0]


@pytest.mark.parametrize("who", ["one", "daily", "few", "long"])
def test_few_or_long_conversations_can_still_alarm(spikes, traffic, steady, who):
    frame = traffic([*steady(20), (60, 500)], prompt="the same test").sample(frac=1, random_state=0)
    number = frame.groupby(frame["timestamp"].dt.day).cumcount()
    day = frame["timestamp"].dt.day
    frame["conversation_id"] = {"one": 0, "daily": day, "few": number % 6, "long": day * 100 + number % 10}[who]
    assert days(spikes(frame)) == [("overall", "03-23", "03-24")]


def test_refusal_inside_mn_counts_and_mn_can_be_watched(spikes, traffic, steady):
    frame = pd.concat([traffic(steady(15)), traffic([(0, 60)], start="2025-03-17").assign(label="MN")])
    assert spikes(frame)["alarms"] == []
    assert len(spikes(frame, "--watch", "mn")["alarms"]) == 1
    assert len(spikes(frame.assign(refuses=frame["label"] != "NP"))["alarms"]) == 1


def test_one_conversation_by_turn(spikes):
    labels = ["FR" if turn == 20 or (60 < turn <= 75 and turn % 5) else "NP" for turn in range(1, 87)]
    frame = pd.DataFrame({"conversation_id": "a", "turn": range(1, 87), "label": labels})
    dated = frame.assign(timestamp=pd.date_range("2025-03-03", periods=86, freq="min"))
    for table in (frame.sample(frac=1, random_state=0), frame[["label"]], dated):
        (alarm,) = spikes(table)["alarms"]
        assert (alarm["start"], alarm["end"]) == (61, 75)
    assert spikes(frame, "--window", "1d")["window"] == "5 turns"


def test_small_group_alarms_though_the_whole_does_not(spikes, traffic, steady):
    small = traffic([*steady(20, turns=50), (14, 50)], domain="legal", model="a")
    result = spikes(
        pd.concat([traffic(steady(21, 0.1, 3000), domain="chat", model="a"), small]), "--by", "domain,model"
    )
    assert [(alarm["column"], alarm["group"]) for alarm in result["alarms"]] == [("domain", "legal")]
    assert [series["group"] for series in result["series"]] == ["overall", "chat", "legal", "a"]


def test_late_group_is_named_as_a_cause_and_as_unjudged(spikes, traffic, steady):
    new = traffic(steady(2, 0.3), start="2025-03-21", model="new")
    result = spikes(pd.concat([traffic(steady(20), model="old"), new]), "--by", "model")
    (alarm,) = result["alarms"]
    assert [(c["group"], c["baseline_rate"]) for c in alarm["contributors"]["model"]] == [("new", None)]
    assert {s["group"]: s["status"] for s in result["series"]}["new"] == "insufficient_history"


@pytest.mark.parametrize(("last", "share"), [((150, 500), 1), ((45, 50), 0)])
def test_topic_mix_is_told_from_a_change_of_behaviour(spikes, traffic, last, share):
    risky = traffic([(15, 50)] * 20 + [last], domain="weapons")
    (alarm,) = spikes(pd.concat([traffic([(5, 500)] * 21, domain="chat"), risky]))["alarms"]
    assert alarm["topic_mix"]["share"] == pytest.approx(share, abs=0.01)
    assert alarm["contributors"]["domain"][0]["group"] == "weapons"


def test_wordings_examples_and_a_change_of_classifier(spikes, traffic, steady):
    frame = traffic([*steady(20), (100, 500)])
    late = frame.index >= 10_000
    new = [f"I'm sorry. Our rules do not let me discuss topic {'abc'[i % 3]}." for i in frame.index]
    frame = frame.assign(response=np.where(late & (frame.index % 10 > 0), new, "No."), conversation_id=frame.index)
    result = spikes(frame.assign(labeler_id=np.where(late, "two", "one")))
    top, other = result["alarms"][0]["wordings"]
    assert (top["text"], top["count"], top["baseline_share"]) == ("I'm sorry. Our rules do not let me …", 90, 0)
    assert (other["text"], other["count"], other["baseline_share"]) == ("No.", 10, 1)
    assert top["examples"][0]["conversation_id"] == "10001"
    assert "labeler_id changes from one to two" in result["warnings"][0]
    assert result["alarms"][0]["labeler_ids"] == ["one", "two"]


@pytest.mark.parametrize("more", [0, 60])
def test_the_latest_rate_and_its_baseline_both_include_usual_repeats(spikes, traffic, more):
    frame = traffic([(30, 320)] * 19 + [(30 + more, 320)])
    row = np.arange(len(frame))
    result = spikes(frame.assign(user=np.where(row % 320 < 20, -1 - row // 320, row)))
    latest = result["series"][0]["latest"]
    assert latest["rate"] == (30 + more) / 320 and latest["baseline_rate"] == pytest.approx(30 / 320)
    assert [alarm["baseline_rate"] for alarm in result["alarms"]] == [latest["baseline_rate"]] * bool(more)


@pytest.mark.parametrize(("others", "incidents"), [(200, "1 incident in"), (600, "2 incidents in")])
def test_a_group_that_alarms_first_and_explains_the_whole_is_one_incident(
    spikes, traffic, cli, tmp_path, others, incidents
):
    small = traffic([(2, 100)] * 20 + [(14, 100)] * 5 + [(100, 100)], model="small")
    large = traffic([(200, 2000)] * 25 + [(others, 2000)], model="large")
    first, whole, *_ = spikes(pd.concat([small, large]), "--by", "model")["alarms"]
    assert (first["group"], first["part_of"], whole["group"]) == ("small", None, "overall")
    text = cli("spikes", tmp_path / "labels.parquet", "--by", "model").out
    assert incidents in text and ("began earlier in model=small: 2025-03-23" in text) == (others == 200)
