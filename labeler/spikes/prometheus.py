"""The latest window of each series, in the text format that node_exporter's textfile collector reads."""

from __future__ import annotations

from collections.abc import Callable
from datetime import datetime
from typing import Any

Data = dict[str, Any]

_GAUGES: dict[str, tuple[str, Callable[[Data], float | None]]] = {
    "alarm": ("1 while an incident is going on.", lambda series: int(series["status"] == "alarm")),
    "enough_history": (
        "0 where the latest window could not be judged.",
        lambda series: int(series["status"] != "insufficient_history"),
    ),
    "rate": ("Share of watched turns in the latest window.", lambda series: series["latest"]["rate"]),
    "baseline_rate": ("Share expected in the latest window.", lambda series: series["latest"]["baseline_rate"]),
    "turns": ("Labelled turns in the latest window.", lambda series: series["latest"]["turns"]),
}


def prometheus_text(data: Data) -> str:
    lines = []

    def gauge(name: str, meaning: str, samples: list[tuple[Data, float | None]]) -> None:
        lines.extend([f"# HELP labeler_spikes_{name} {meaning}", f"# TYPE labeler_spikes_{name} gauge"])
        for labels, value in samples:
            if value is not None:
                pairs = ",".join(f'{key}="{_escape(text)}"' for key, text in {"watch": data["watch"], **labels}.items())
                lines.append(f"labeler_spikes_{name}{{{pairs}}} {value}")

    for name, (meaning, value) in _GAUGES.items():
        gauge(name, meaning, [({"column": s["column"] or "", "group": s["group"]}, value(s)) for s in data["series"]])
    if data["last_turn"]:
        moment = datetime.fromisoformat(data["last_turn"]).timestamp()
        gauge("last_turn_timestamp_seconds", "Time of the newest labelled turn.", [({}, moment)])
    return "\n".join(lines) + "\n"


def _escape(text: str) -> str:
    return text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
