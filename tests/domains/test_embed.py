from pathlib import Path

import numpy as np

from labeler.domains.builtin import built_in
from labeler.domains.embed import BUNDLED, embed
from labeler.domains.lookup import HashIndex
from labeler.training.fit_domains import fit_head, read_prompts


def test_translations_are_mostly_nearest():
    english = embed(["a recipe for bread", "the president won the election", "my doctor prescribed medicine"])
    right = 0
    for translations in (
        ["ein Rezept für Brot", "der Präsident gewann die Wahl", "mein Arzt verschrieb Medikamente"],
        ["рецепт хлеба", "президент выиграл выборы", "врач выписал лекарство"],
        ["面包的食谱", "总统赢得了选举", "医生开了药物"],
        ["빵 요리 방법", "대통령이 선거에서 이겼다", "의사가 치료 약을 처방했다"],
    ):
        right += ((embed(translations) @ english.T).argmax(axis=1) == [0, 1, 2]).sum()
    assert right >= 10  # Of 12, where chance gives 4. Some everyday words are not in the vocabulary.


def test_vectors_are_unit_or_zero_and_independent_of_the_batch():
    vectors = embed(["Café prices", None, "?!", "CAFE   prices"])
    assert vectors.dtype == np.float32
    np.testing.assert_allclose(np.linalg.norm(vectors, axis=1), [1, 0, 0, 1], atol=1e-5)
    np.testing.assert_array_equal(vectors[3], embed(["café prices"])[0])
    assert embed([]).shape == (0, vectors.shape[1])


def test_the_index_finds_what_a_plain_search_finds():
    generator = np.random.default_rng(0)
    stored, asked = (generator.integers(0, 3000, 2000).astype(np.uint64) for _ in range(2))
    found = np.stack(HashIndex(stored).find_all(asked), axis=1)
    np.testing.assert_array_equal(found, np.argwhere(asked[:, None] == stored))


def test_the_bundled_classifier_is_what_the_written_prompts_and_cues_give():
    refitted = fit_head(read_prompts(Path(__file__).parents[2] / "data" / "domains"))
    for name, bundled in built_in()._weights.items():
        assert np.corrcoef(bundled.ravel(), refitted[name].ravel())[0, 1] > 0.99, "run scripts/build_domains.py"


def test_the_bundle_stays_small():
    assert sum(path.stat().st_size for path in BUNDLED.iterdir()) < 7_000_000
