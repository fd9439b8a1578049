import json

import pytest

from labeler import InputError
from labeler.codes import read_codes
from labeler.codes.sample import draw_sample


def annotation(coder, *choices, **more):
    result = [
        {"from_name": name, "to_name": "reply", "type": "choices", "value": {"choices": [choice]}}
        for name, choice in zip(("code", "refuses"), choices, strict=False)
    ]
    times = {"created_at": "2026-01-05T10:00:00Z", "updated_at": "2026-01-05T10:00:00Z", "lead_time": 2.0}
    return {"id": 1, "completed_by": coder, "result": result, "was_cancelled": False, **times, **more}


@pytest.fixture
def export(audited, tmp_path):
    """A full export of four tasks, of which the first two are coded."""
    draw_sample(audited[0], 4, tmp_path / "tasks.json")
    tasks = json.loads((tmp_path / "tasks.json").read_text())
    done = [
        [annotation(1, "FR"), annotation({"email": "ben@example.org"}, "FR")],
        [annotation(1, "MN", "yes"), annotation(2, "NP", was_cancelled=True)],
        [annotation(1, "NP", was_cancelled=True)],
        [],
    ]
    for number, (task, annotations) in enumerate(zip(tasks, done, strict=True)):
        task |= {"id": 90 + number, "annotations": annotations, "drafts": [annotation(1, "NP")]}
    (tmp_path / "export.json").write_text(json.dumps(tasks))
    return tmp_path / "export.json"


def test_a_full_export_keeps_every_coder_and_no_draft(export):
    codes = read_codes(export)
    assert codes.turns[["code", "refuses", "coders"]].to_numpy().tolist() == [["FR", True, 2], ["MN", True, 1]]
    assert set(codes.by_coder["coder"]) == {"1", "ben@example.org"} and codes.uncoded == 2
    assert codes.turns["inclusion_probability"].between(0, 1).all()


def test_predictions_are_not_codes(audited, tmp_path):
    draw_sample(audited[0], 4, tmp_path / "tasks.json", purpose="training")
    with pytest.raises(InputError, match="holds no codes"):
        read_codes(tmp_path / "tasks.json")


def test_an_old_export_with_a_ground_truth(write):
    task = {"data": {"turn_id": "c:7:3", "reply": "No."}}
    task["completions"] = [annotation(1, "NP"), annotation(2, "FR", ground_truth=True)]
    turns = read_codes(write("old.json", json.dumps([task]))).turns
    assert turns[["conversation_id", "turn", "code"]].iloc[0].tolist() == ["c:7", 3, "FR"]


@pytest.mark.parametrize("purpose", ["measurement", "training"])
def test_the_sdk_accepts_the_config_tasks_and_predictions(audited, tmp_path, purpose):
    interface = pytest.importorskip("label_studio_sdk.label_interface", reason="label-studio-sdk is not installed")
    draw_sample(audited[0].assign(label=["NP", "FR", "MN"] * 1000), 12, tmp_path / "tasks.json", purpose=purpose)
    config = interface.LabelInterface((tmp_path / "tasks.xml").read_text())
    config.validate()
    for task in json.loads((tmp_path / "tasks.json").read_text()):
        assert config.validate_task({"data": task["data"]})  # The SDK checks predictions only one at a time.
        assert ("predictions" in task) == (purpose == "training")
        assert all(config.validate_prediction(prediction) for prediction in task.get("predictions", ()))
    assert config.validate_annotation(annotation(1, "MN", "yes"))
    assert not config.validate_annotation(annotation(1, "XX"))


@pytest.mark.parametrize(("kind", "name"), [("JSON_MIN", "result.json"), ("CSV", "result.csv")])
def test_the_sdks_flat_exports_read_like_the_full_one(export, tmp_path, kind, name):
    converter = pytest.importorskip("label_studio_sdk.converter", reason="label-studio-sdk is not installed")
    config = (tmp_path / "tasks.xml").read_text()
    converter.Converter(config, str(tmp_path), download_resources=False).convert(
        str(export), str(tmp_path / "flat"), kind, is_dir=False
    )
    columns = ["conversation_id", "turn", "code", "refuses", "coders", "inclusion_probability", "response"]
    assert read_codes(tmp_path / "flat" / name).turns[columns].equals(read_codes(export).turns[columns])
