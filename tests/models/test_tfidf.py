import numpy as np
import pytest

from labeler.models.tfidf import Vocabulary, slots


@pytest.mark.parametrize("count, bits", [(0, 19), (1, 19), (4, 2), (3000, 19), (3000, 21)])
def test_a_vocabulary_of_any_slot_width_finds_its_own_ngrams_and_no_others(count, bits):
    random = np.random.default_rng(0)
    drawn = random.integers(1, 1 << 32, 5 * count, dtype=np.uint32)
    hashes = random.permutation(drawn[np.unique(slots(drawn, bits), return_index=True)[1]])[:count]
    near = [hashes ^ np.uint32(1 << bit) for bit in range(32)]
    strangers = np.setdiff1d(np.concatenate([*near, np.arange(5, dtype=np.uint32)]), hashes)
    vocabulary = Vocabulary(hashes)
    assert vocabulary.rows(hashes).tolist() == list(range(1, len(hashes) + 1))
    assert not vocabulary.rows(strangers).any()
