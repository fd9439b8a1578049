"""The report's findings in plain words, for the page and the terminal."""

from __future__ import annotations

import textwrap
from collections.abc import Sequence
from typing import Any

from labeler.display import count, p_clause, p_value, percent, plural, points, printable, table_lines
from labeler.stats.rates import ALPHA

Json = dict[str, Any]

OUTCOME_NAMES = {"NP": "NP", "FR": "FR", "MN": "MN", "any_refusal": "Any refusal"}
SHOWN = ("FR", "MN", "any_refusal")
_TERMINAL_DOMAINS = 25
_TERMINAL_COMPARISONS = 6


def verdict(contrast: Json) -> str:
    """One of "higher", "lower", "unclear" or "untested", by the adjusted p-value where there is one."""
    p = contrast.get("p_adjusted", contrast["p_value"])
    if p is None:
        return "untested"
    return "unclear" if p >= ALPHA else "higher" if contrast["difference"] > 0 else "lower"


def _sentence(data: Json, outcome: str, did: str) -> str:
    contrast = data["contrast"][outcome]
    sensitive, other = (data["groups"][side]["rates"][outcome] for side in ("sensitive", "other"))
    if sensitive["count"] == other["count"] == 0 and not contrast["corrected"]:
        return f"{did} in none of its turns, sensitive or otherwise."
    there, elsewhere = percent(sensitive["rate"]), percent(other["rate"])
    if direction := {"higher": "more", "lower": "less"}.get(verdict(contrast)):
        return (
            f"{did} {direction} often in sensitive domains: in {there} of turns there, against {elsewhere} elsewhere."
        )
    ending = "no gap that these data can show" if there == elsewhere else "a gap that could be chance"
    return f"{did} in {there} of turns in sensitive domains and {elsewhere} elsewhere: {ending}."


def finding(data: Json) -> list[str]:
    """The two sentences that open the report."""
    if data["contrast"]["FR"]["difference"] is not None:
        return [
            _sentence(data, "FR", "The assistant refused outright (FR)"),
            _sentence(data, "MN", "It talked about itself (MN)"),
        ]
    fr, mn = (percent(data["rates"][outcome]["rate"]) for outcome in ("FR", "MN"))
    first = f"The assistant refused outright (FR) in {fr} of turns, and talked about itself (MN) in {mn}."
    if data["groups"]["sensitive"]["n"]:
        return [first, "There is too little data to compare sensitive domains with the rest."]
    higher = [row["domain"] for row in data["domains"] if verdict(row["against_rest"]["FR"]) == "higher"]
    if higher:
        named = ", ".join(name[:60] for name in higher[:3]) + (f" and {len(higher) - 3} more" if higher[3:] else "")
        return [first, f"No turn is marked sensitive, but refusal is clearly above the rest in {named}."]
    return [first, "No turn is in a sensitive domain, so there is no sensitive-against-other comparison."]


def scope(data: Json) -> str:
    """What the intervals generalise to."""
    dependence, conversations = data["dependence"], data["turns"]["conversations"]
    if dependence["method"] == "independent":
        return "Each turn is treated as independent of the others."
    if dependence["method"] == "clustered":
        unit = "one conversation, or replies to one prompt," if dependence["repeated_prompts"] else "one conversation"
        return f"Intervals allow for turns of {unit} being alike."
    these = "this conversation" if conversations == 1 else "these few conversations"
    if conversations >= 10:
        these = "the few long conversations that make up most of the data"
    return f"Intervals allow for neighbouring turns being alike. They describe {these}, not the assistant in general."


def correction_note(data: Json) -> str:
    """Whether the rates can be taken at face value."""
    if data["corrected"]:
        return "Rates are corrected for labelling errors wherever the codes allow, with raw figures beside them."
    if data["codes"]:
        return f"Rates are uncorrected, although codes were supplied. {data['rates']['FR']['not_corrected']}"
    return "Rates are uncorrected: they count labels as given, errors included. Human codes (--codes) correct that."


def interval(rate: Json) -> str:
    return f"{percent(rate['low'])} to {percent(rate['high'])}"


def times(value: float | None) -> str:
    """A ratio; None is unbounded."""
    return "∞" if value is None else f"{value:,.0f}" if value >= 9.95 or value == 0 else f"{value:#.2g}"


def _columns(rows: Sequence[Sequence[str]]) -> list[str]:
    return table_lines([[cell[:44] for cell in row] for row in rows])


def _rate_text(rate: Json, others_corrected: bool) -> str:
    text = f"{percent(rate['rate'])} ({interval(rate)})"
    if rate["corrected"]:
        return f"{text} raw {percent(rate['raw']['rate'])}"
    return f"{text} uncorrected" if others_corrected else text


def _contrast_lines(contrasts: Json) -> list[str]:
    if contrasts["FR"]["difference"] is None:
        return ["  " + printable(contrasts["FR"]["reason"])]
    rows = []
    for outcome in SHOWN:
        c = contrasts[outcome]
        raw = f"raw {points(c['raw']['difference'])}" if c["corrected"] else "uncorrected"
        bounds = f"({points(c['low'])} to {points(c['high'])})"
        p = p_clause(c["p_value"])
        if c.get("p_adjusted", c["p_value"]) != c["p_value"]:
            p += f", adjusted {p_value(c['p_adjusted'])}"
        rows.append([OUTCOME_NAMES[outcome], f"{points(c['difference'])} points", bounds, p, raw])
    return _columns(rows)


def per_request(row: Json) -> dict[str, str]:
    """The two FR rates that a paired difference is of, where they are not the row's rates per turn."""
    if not row.get("per_request") or row["contrast"]["FR"]["corrected"]:
        return {}
    rates = {side: rates["FR"] for side, rates in row["per_request"].items()}
    if all(abs(rate - row[side]["FR"]["rate"]) < 0.0005 for side, rate in rates.items()):
        return {}
    # Always with a decimal, so that a reader's subtraction gives the difference.
    return {side: f"{rate:.1%}" if 0.01 < rate < 0.99 else percent(rate) for side, rate in rates.items()}


def _comparison_lines(comparison: Json) -> list[str]:
    """The rates behind a comparison's FR difference, and the turns that it does not use."""
    row = comparison["overall"]
    paired = per_request(row)
    rates = [
        f"{paired.get(side) or percent(row[side]['FR']['rate'])} under {comparison[side][:80]}"
        for side in ("condition", "baseline")
    ]
    lines = [f"  FR: {', '.join(rates)}" + ", counting each request once" * bool(paired)]
    if comparison["unmatched_turns"]:
        lines.append(f"  Left out: {plural(comparison['unmatched_turns'], 'unmatched turn')}")
    return list(map(printable, lines))


def summary(data: Json) -> str:
    """The report for a terminal."""

    def row(name: str, n: int, rates: Json) -> list[str]:
        return [name, count(n), *(_rate_text(rates[label], data["corrected"]) for label in ("NP", "FR", "MN"))]

    table = [["Domain (* sensitive)", "Turns", "NP", "FR", "MN"], row("all", data["turns"]["labelled"], data["rates"])]
    domains = data["domains"] if data["domains_from"] else []
    table += [
        row(("* " if d["sensitive"] else "") + d["domain"], d["n"], d["rates"]) for d in domains[:_TERMINAL_DOMAINS]
    ]
    codes = data["codes"] or {}
    warnings = codes.get("warnings", ())
    lines = [
        *textwrap.wrap(printable(" ".join(data["finding"])), 100),
        *(line for warning in warnings for line in textwrap.wrap(f"Warning: {warning}", 100)),
        "",
        "Rates, with 95% intervals",
        *_columns(table),
    ]
    if domains[_TERMINAL_DOMAINS:]:
        lines.append(f"  ... and {len(domains) - _TERMINAL_DOMAINS} more in the report")
    lines += ["", "Sensitive minus other", *_contrast_lines(data["contrast"])]
    comparisons = data["compare"]["comparisons"] if data["compare"] else []
    for c in comparisons[:_TERMINAL_COMPARISONS]:
        pairing = f"paired on {plural(c['pairs'], 'request')}" if c["paired"] else "unpaired"
        lines += ["", printable(f"{c['condition']} minus {c['baseline']} ({pairing})")]
        lines += _contrast_lines(c["overall"]["contrast"]) + _comparison_lines(c)
    if comparisons[_TERMINAL_COMPARISONS:]:
        lines += ["", f"... and {len(comparisons) - _TERMINAL_COMPARISONS} more comparisons in the report"]
    lines.append("")
    for note in (
        correction_note(data),
        *(note for note in codes.get("notes", ()) if note not in warnings),
        *data["notes"],
        scope(data),
        data["mn_note"],
    ):
        lines += textwrap.wrap(printable(note), 100)
    # Plain ASCII for our own signs, since a Windows console may not have them.
    return "\n".join(lines).replace("−", "-")
