"""Find the words of a text that moved a prediction, by predicting again without each of them."""

import re

import numpy as np

from geomml._cases.trends import log_odds
from geomml._model.batch import Batch
from geomml._model.model import Model
from geomml._tables.features import Features

MOST_TRIED, MOST_NAMED = 20, 5
_WORD = re.compile(r"[\u3040-\u9fff]{1,2}|[^\W\u3040-\u9fff]+")  # Chinese and Japanese go two characters at a time.


def telling_words(model: Model, row: Features, column: int, code: int) -> dict[str, float]:
    """Return the words that most move a row's value, or the log odds of class `code`, with how much each adds."""

    def with_texts(texts: list[str]) -> Features:
        copies = row[np.zeros(len(texts), np.intp)]
        copies.texts[column] = np.array(texts, object)
        return copies

    text, encoder = row.texts[column][0].lower(), model.columns.encoder
    if not (words := list(dict.fromkeys(_WORD.findall(text)))) or encoder is None:
        return {}
    effects = encoder.steps[column - len(row.texts)].transform(with_texts(words))
    words = [words[i] for i in np.argsort(-np.linalg.norm(effects, axis=1), stable=True)[:MOST_TRIED]]
    without = [re.sub(rf"(?<![a-z0-9]){re.escape(word)}(?![a-z0-9])", "", text) for word in words]
    answers = Batch(model, with_texts([text, *without])).answers.expected[:, code]
    whole, *others = map(log_odds, answers.clip(1e-15, 1 - 1e-15)) if len(model.classes) else answers.tolist()
    amounts = sorted(zip(words, (whole - each for each in others), strict=True), key=lambda pair: -abs(pair[1]))
    return dict(amounts[:MOST_NAMED])
