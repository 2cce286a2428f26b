import numpy as np

from foreword.language.pairs import TERM_BUCKETS, _shared_terms


def rarest_shared(rarity, length):
    terms = [set(range(length)), {0, *range(100, 100 + length)}]
    return _shared_terms(np.full(TERM_BUCKETS, rarity, np.float32), terms)[0, -1]


def test_a_term_that_long_texts_share_says_little_in_a_language_whose_words_all_look_rare():
    assert rarest_shared(0.9, 60) < rarest_shared(0.9, 4) / 5
    assert rarest_shared(0.6, 60) == rarest_shared(0.6, 4)
