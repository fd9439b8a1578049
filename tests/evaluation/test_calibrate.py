import numpy as np
import pandas as pd
import pytest
from scipy import stats

from labeler import Labeler
from labeler.evaluation import calibrate, evaluate
from labeler.evaluation.refit import Head, assign_folds
from labeler.models.artefact import open_model
from labeler.models.calibration import Platt, sigmoid
from labeler.stats.threshold import THRESHOLDS, choose_cut, codes_needed, cut_at, error_limit


def head(probabilities, answers, weights=None):
    people = pd.Series("person", index=range(len(answers)))
    return Head.of(
        probabilities, pd.Series(answers), people, pd.Series(1.0 if weights is None else weights, people.index)
    )


def test_the_new_model_follows_the_codes_and_its_source_is_untouched(cli, as_json, write, replies, tmp_path):
    replies["code"] = replies.code.replace({"MN": "NP"})  # This team does not count self-description.
    coded, first, second = write("coded.csv", replies), tmp_path / "first", tmp_path / "second"
    data = as_json("calibrate", coded, "--model", "fast", "-o", first)
    before, after = (data[stage]["code"]["calibration"]["brier"]["value"] for stage in ("before", "after"))
    assert after < before and data["folds"] == 10
    labels = Labeler.load(first).label(replies)
    assert (labels.label == replies.code).mean() > 0.9 and labels.labeler_id[0].startswith("first-")
    assert open_model(first).manifest.review_below == data["review"]["review_below"]
    scored = evaluate(coded, model=[first, "fast"]).data
    assert scored["seen_in_training"] == 90 and "training data" in scored["warnings"][0]

    files = {path: path.read_bytes() for path in first.iterdir()}
    for output in (first, first / "inner"):
        assert "source model" in cli("calibrate", coded, "--model", first, "-o", output).err
    result = cli("calibrate", coded, "--model", first, "-o", second)
    assert result.code == 0 and "Before" in result.out and "left for people" in result.out
    assert files == {path: path.read_bytes() for path in first.iterdir()}
    assert "already exists" in cli("calibrate", coded, "--model", "fast", "-o", second).err


@pytest.mark.parametrize("size", [1, 12])
def test_few_codes_of_one_class_change_nothing_and_claim_nothing(write, replies, tmp_path, size):
    codes = replies[replies.code == "NP"][:size][["conversation_id", "turn", "code"]]
    result = calibrate(codes, tmp_path / "model", model="fast", labels=write("labels.parquet", replies))
    assert not any(found["refitted"] for found in result.data["heads"].values())
    assert not result.data["review"]["supported"] and "cannot show" in " ".join(result.data["warnings"])
    assert "do not support" in result.summary() or "all turns" in result.summary()


def test_training_turns_refit_but_set_no_threshold(replies, tmp_path):
    data = calibrate(replies.assign(purpose="training"), tmp_path / "model", model="fast").data
    assert data["heads"]["refuses"]["refitted"] and data["review"]["error"] is None
    assert open_model(tmp_path / "model").manifest.review_below == open_model("fast").manifest.review_below


@pytest.mark.parametrize(("columns", "flags"), [(["response"], []), ([], ["--target-error", "5"])])
def test_bad_input_leaves_no_folder(cli, write, replies, tmp_path, columns, flags):
    result = cli("calibrate", write("coded.csv", replies.drop(columns=columns)), *flags, "-o", tmp_path / "model")
    assert (result.code, result.err.count("\n")) == (2, 1) and not (tmp_path / "model").exists()


def test_the_fit_honours_weights():
    answers = np.arange(400) % 2 == 0
    fitted = head(np.full(400, 0.5), answers, np.where(answers, 1.0, 9.0)).fit()
    assert sigmoid(fitted(0.0)) == pytest.approx(0.1, abs=0.02)


def test_a_conversations_codes_never_shape_its_own_held_out_probabilities():
    rng = np.random.default_rng(0)
    units, stated = np.arange(200) // 5, rng.uniform(0.05, 0.95, 200)
    answers, folds = rng.random(200) < stated, assign_folds(units)
    first, second = (head(stated, each).held_out(folds) for each in (answers, answers ^ (units == 7)))
    assert np.array_equal(first[units == 7], second[units == 7]) and not np.allclose(first, second)
    assert head(np.full(50, 0.001), np.zeros(50, dtype=bool)).fit() == Platt()


def test_the_error_limit_is_exact_for_independent_turns_and_wider_for_bunched_or_weighted_ones():
    wrong, ones, apart = np.arange(200) < 4, np.ones(200), np.arange(200)
    exact = error_limit(wrong, ones, apart)
    assert exact == pytest.approx(stats.binomtest(4, 200, alternative="less").proportion_ci().high)
    assert error_limit(wrong, ones, apart // 4) > 1.5 * exact
    assert error_limit(wrong, np.tile([1.0, 20.0], 100), apart) > exact
    size = codes_needed(0.05)
    limits = [error_limit(np.zeros(n, dtype=bool), ones[:n], apart[:n]) for n in (size, size - 1)]
    assert limits[0] <= 0.05 < limits[1]


def test_a_claimed_error_rate_holds_and_stricter_targets_review_more():
    rng, claimed, exceeded = np.random.default_rng(0), 0, 0
    population = 1 - rng.beta(0.5, 3, 50_000) / 1.5
    for _ in range(200):
        confidence = rng.choice(population, 300)
        wrong = rng.random(300) > confidence
        cuts = [cut_at(each, confidence, wrong, np.ones(300), np.arange(300)) for each in THRESHOLDS]
        cut, supported = choose_cut(cuts, 0.05)
        claimed += supported
        exceeded += supported and 1 - population[population >= cut.review_below].mean() > 0.05
        shares = [choose_cut(cuts, target)[0].review_share for target in (0.2, 0.1, 0.05, 0.02, 0.01, 0.001)]
        assert shares == sorted(shares)
    assert claimed > 100 and exceeded <= 14


def test_a_missing_reply_column_is_the_files_fault_and_no_rows(cli, write, replies, tmp_path):
    ids = write("ids.csv", replies[["conversation_id", "turn", "code"]])
    assert f"{ids}: has no reply text" in cli("calibrate", ids, "-o", tmp_path / "model").err
    assert f"{ids}: has no reply text" in cli("evaluate", ids).err


def test_the_closing_advice_follows_the_result(replies, tmp_path):
    result = calibrate(replies.replace({"code": {"MN": "NP"}}), tmp_path / "model", model="fast")
    assert result.summary().endswith(f"Use the new model with --model {tmp_path / 'model'}")
    result.data["before"], result.data["after"] = result.data["after"], result.data["before"]
    for supported in (False, True):
        result.data["review"]["supported"] = supported
        text = result.summary()
        assert "keep the model that you started from" in text and "Use the new model" not in text
        assert ("--model" in text) == supported
