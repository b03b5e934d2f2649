"""A fit gives the same model in every process."""

import numpy as np

from geomml._columns.vocabulary import Vocabulary


def test_a_texts_terms_are_gathered_in_sets_of_whole_numbers():
    # The hash of None or of a string differs between processes, and so would the order of a set that held one.
    vocabulary = Vocabulary.of(np.array(["red fern", "red moss"], object), np.ones(2), 2, 100)
    vocabulary.tf_idf(["red reed"])
    assert {type(each) for terms in vocabulary._known_words.values() for each in terms} == {int}
