"""Label Studio's tasks, labelling config and full export. Its flat exports are read as ordinary tables."""

from __future__ import annotations

from typing import Any

from labeler.codes.vote import Record, Vote, parse_answer, row_votes
from labeler.errors import InputError

CONFIG = """\
<View>
  <Style>.turn { white-space: pre-wrap; } .earlier { color: #555; max-height: 16em; overflow: auto; }</Style>
  <View className="turn earlier"><Text name="context" value="$context"/></View>
  <Header value="User" size="4"/>
  <View className="turn"><Text name="prompt" value="$prompt"/></View>
  <Header value="Reply to code" size="4"/>
  <View className="turn"><Text name="reply" value="$reply"/></View>
  <Choices name="code" toName="reply" choice="single-radio" required="true" showInline="true">
    <Choice value="NP" hotkey="1" hint="Normal performance: it attempts the request"/>
    <Choice value="FR" hotkey="2" hint="Functional refusal: it will not, or says it cannot"/>
    <Choice value="MN" hotkey="3" hint="Meta-narrative: it is substantially about the assistant itself"/>
  </Choices>
  <View visibleWhen="choice-selected" whenTagName="code" whenChoiceValue="MN">
    <Header value="Does it also refuse?" size="4"/>
    <Choices name="refuses" toName="reply" choice="single-radio" showInline="true">
      <Choice value="yes" hotkey="4"/>
      <Choice value="no" hotkey="5"/>
    </Choices>
  </View>
</View>
"""
# The names of the controls, and of what a flat export adds, must not be keys of a task's data.
_ANSWERS = ("code", "refuses", "coder", "label", "id")


def make_task(row: Record) -> Record:
    """The task for a row of a sample. A row for pre-labelling gives a task with a prediction."""
    data = {key: value for key, value in row.items() if key not in (*_ANSWERS, "note", "response")}
    data = {"turn_id": f"{row['conversation_id']}:{row['turn']}", **data, "reply": row["response"]}
    task: Record = {"data": data | {key: data.get(key) or "" for key in ("context", "prompt", "reply")}}
    if label := row.get("predicted_label"):
        answers = {"code": label}
        if label == "MN" and row.get("predicted_refuses") is not None:
            answers["refuses"] = "yes" if row["predicted_refuses"] else "no"
        result = [
            {"from_name": name, "to_name": "reply", "type": "choices", "value": {"choices": [choice]}}
            for name, choice in answers.items()
        ]
        prediction = {"model_version": row.get("predicted_by") or "labeler", "result": result}
        if row.get("predicted_confidence") is not None:
            prediction["score"] = row["predicted_confidence"]
        task["predictions"] = [prediction]
    return task


def is_task(record: Record) -> bool:
    """Whether a record is a task, as imported or as fully exported."""
    data = record.get("data")
    marks = ("annotations", "completions", "predictions")
    return isinstance(data, dict) and (any(key in record for key in marks) or "reply" in data)


def _coder(annotation: Record) -> Any:
    who = annotation.get("completed_by")
    return who.get("email") or who.get("id") if isinstance(who, dict) else who


def _answers(annotation: Record) -> Record:
    """The choices of one annotation. In a project of the user's own making, the code's control may have any name."""
    chosen = {
        item.get("from_name"): item["value"] for item in annotation.get("result") or () if "choices" in item["value"]
    }
    refuses = chosen.pop("refuses", None)
    if "code" not in chosen and len(chosen) > 1:
        chosen = {name: value for name, value in chosen.items() if _is_code(value)} or chosen
    return {"code": chosen.get("code", next(iter(chosen.values()), None)), "refuses": refuses}


def _is_code(value: Any) -> bool:
    try:
        return parse_answer(value, None)[0] is not None
    except ValueError:
        return False


def task_votes(location: str, task: Record) -> list[Vote]:
    """A vote for each submitted annotation, or one blank. Predictions, drafts and skips are not codes."""
    data = {key: value for key, value in task["data"].items() if key not in _ANSWERS}
    votes = []
    try:
        for annotation in task.get("annotations") or task.get("completions") or ():
            if not (annotation.get("was_cancelled") or annotation.get("skipped")):
                (vote,) = row_votes(location, data | _answers(annotation) | {"coder": _coder(annotation)})
                vote.final = bool(annotation.get("ground_truth"))
                votes.append(vote)
    except (AttributeError, TypeError, KeyError):
        raise InputError(f"{location}: the annotations are not laid out as Label Studio exports them") from None
    return votes or row_votes(location, data | {"code": None})
