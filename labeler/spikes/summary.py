"""Alarms as text for a terminal, a mail or a chat message."""

from __future__ import annotations

from datetime import datetime, timedelta
from typing import Any

from labeler.display import percent, plural, printable
from labeler.spikes.state import span
from labeler.spikes.traffic import WATCHES
from labeler.stats.alarms import MIN_HISTORY

STATES = {"ongoing": "ongoing", "ended": "ended", "new_normal": "lasted, and is now the baseline"}
_SHOWN = 8
# A group with this share of the overall excess is the same incident, however much earlier it alarmed.
_EXPLAINS = 0.8

Data = dict[str, Any]


def period_text(alarm: Data) -> str:
    """Whole days are named by their dates, the last one included."""
    if isinstance(alarm["start"], int):
        return f"turns {alarm['start']:,} to {alarm['end']:,}"
    start, end = datetime.fromisoformat(alarm["start"]), datetime.fromisoformat(alarm["end"])
    zone = start.tzname()
    if not any((start.hour, start.minute, start.second, end.hour, end.minute, end.second)):
        last = end.date() - timedelta(days=1)
        return f"{start.date()} {zone}" if last == start.date() else f"{start.date()} to {last} {zone}"
    return f"{start:%Y-%m-%d %H:%M} to {end.astimezone(start.tzinfo):%Y-%m-%d %H:%M} {zone}"


def contributors_text(groups: list[Data]) -> str:
    parts = []
    for group in groups:
        was = "new" if group["baseline_rate"] is None else f"was {percent(group['baseline_rate'])}"
        text = f"{group['group']} {group['excess']:+,.0f} ({percent(group['rate'])}, {was}"
        if group["traffic_share"] > 1.5 * group["baseline_traffic_share"] > 0:
            text += f"; {percent(group['traffic_share'])} of traffic, was {percent(group['baseline_traffic_share'])}"
        parts.append(text + ")")
    return ", ".join(parts)


def _name(series: Data) -> str:
    return series["group"] if series["column"] is None else f"{series['column']}={series['group']}"


def _listing(names: list[str]) -> str:
    return ", ".join(names[:_SHOWN]) + (f" and {len(names) - _SHOWN} more" if len(names) > _SHOWN else "")


def _foreruns(part: Data, whole: Data) -> bool:
    """Whether a group's alarm began before an overall one, ran into it, and explains it."""
    if part["column"] is None or part["part_of"] or whole["column"] is not None:
        return False
    start, end = span(part)
    groups = whole["contributors"].get(part["column"], ())
    excess = sum(group["excess"] for group in groups if group["group"] == part["group"])
    return start < span(whole)[0] < end and excess >= _EXPLAINS * whole["excess"] > 0


def _alarm_lines(alarm: Data, noun: str, parts: list[Data], earlier: list[Data]) -> list[str]:
    lines = [
        f"ALARM {_name(alarm)}: {period_text(alarm)} ({STATES[alarm['state']]})",
        f"  {percent(alarm['rate'])} (95% interval {percent(alarm['low'])} to {percent(alarm['high'])}) against a "
        f"baseline of {percent(alarm['baseline_rate'])}: {alarm['count']:,} {noun} in {alarm['turns']:,} turns, "
        f"{alarm['excess']:,.0f} in excess",
    ]
    lines += [
        f"  began earlier in {_name(part)}: {period_text(part)} ({STATES[part['state']]}), {percent(part['rate'])} "
        f"against {percent(part['baseline_rate'])}, {part['excess']:,.0f} in excess"
        for part in earlier
    ]
    if alarm["repeats"] >= 0.2 * alarm["count"]:
        lines.append(f"  {alarm['repeats']:,} of them are repeats, which did not count towards the alarm")
    lines += [f"  by {name}: {contributors_text(groups)}" for name, groups in alarm["contributors"].items() if groups]
    if mix := alarm["topic_mix"]:
        new = f"; {mix['new_domains_excess']:,.0f} are in new domains" if mix["new_domains_excess"] >= 1 else ""
        lines.append(f"  a change in topic mix explains {mix['share']:.0%} of the excess{new}")
    if parts:
        lines.append(f"  also alarmed: {_listing([_name(part) for part in parts])}")
    if len(alarm["labeler_ids"]) > 1:
        lines.append(f"  caution: the incident and its baseline were labelled by {_listing(alarm['labeler_ids'])}")
    for wording in alarm["wordings"][:3]:
        example = wording["examples"][0]
        where = f"row {example['row']}"
        if example.get("conversation_id"):
            where = f"conversation {example['conversation_id']}" + (
                f", turn {example['turn']}" if example.get("turn") is not None else ""
            )
        asked = f': "{example["prompt"][:100]}"' if example.get("prompt") else ""
        share = f"{percent(wording['share'])} of {noun}, was {percent(wording['baseline_share'])}"
        lines += [f'  {wording["count"]:,} x "{wording["text"]}" ({share})', f"      e.g. {where}{asked}"]
    return [*lines, ""]


def summary_text(data: Data) -> str:
    noun, alarms, overall = WATCHES[data["watch"]], data["alarms"], data["series"][0]
    ids, lines = {alarm["id"] for alarm in alarms}, []
    wholes = [alarm for alarm in alarms if alarm["column"] is None]
    incidents = [a for a in alarms if a["part_of"] not in ids and not any(_foreruns(a, whole) for whole in wholes)]
    for alarm in incidents:
        parts = [part for part in alarms if part["part_of"] == alarm["id"]]
        lines += _alarm_lines(alarm, noun, parts, [part for part in alarms if _foreruns(part, alarm)])
    scope = f"{data['turns']:,} turns in {plural(overall['windows'], 'window')} of {data['window']}"
    if data["status"] == "insufficient_history":
        lines.append(
            f"Too little history to judge: {scope}, and a window needs {MIN_HISTORY} before it. "
            "This is not an all-clear. Add earlier logs, or give a shorter --window or one in turns."
        )
    else:
        found = len(incidents)
        known = data["already_reported"]
        word = "new incident" if known else "incident"
        lines.append(
            f"{found or 'No'} {word}{'' if found == 1 else 's'} in {scope}; "
            f"the first {MIN_HISTORY} windows only set the baseline."
        )
        if ongoing := [_name(alarm) for alarm in known if alarm["state"] == "ongoing"]:
            lines.append(f"Already reported and still going on: {_listing(ongoing)}.")
        if young := [series for series in data["series"] if series["status"] == "insufficient_history"]:
            names = [f"{_name(s)} (latest {s['latest']['count']:,} of {s['latest']['turns']:,})" for s in young]
            lines.append(f"Too little history to judge: {_listing(names)}.")
    if data["skipped"]:
        lines.append("Left out: " + ", ".join(f"{n:,} {reason}" for reason, n in data["skipped"].items()) + ".")
    # Replies and group names are other people's text, which must not steer the terminal or fake a line.
    return "\n".join(map(printable, lines))
