"""The protocol for matches, and the adapter that people train by gradient descent."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from geomml._core.stats.labels import components

SHARPNESS, EPOCHS = 20, (5, 20, 80)


@dataclass(frozen=True)
class Matches:
    queries: np.ndarray  # distinct
    documents: np.ndarray  # distinct, with those that match nothing
    links: np.ndarray  # a query's row and its document's

    def folds(self, seed: int = 0) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Two halves of the links, each way round. Records that are linked stay together."""
        size, ends = len(self.queries) + len(self.documents), (self.links[:, 0], self.links[:, 1] + len(self.queries))
        family = components(np.array(ends), size)
        half = np.random.default_rng(seed).permutation(size)[family[self.links[:, 0]]] % 2 == 0
        yield self.links[half], self.links[~half]
        yield self.links[~half], self.links[half]

    def pairs(self, links: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self.queries[links[:, 0]], self.documents[links[:, 1]]

    def first_right(self, L: np.ndarray, links: np.ndarray) -> float:
        """The per cent of these links' queries whose first document, by cosine among all, is right."""
        asked, right = np.unique(links[:, 0]), set(map(tuple, links.tolist()))
        first = (unit(self.queries[asked] @ L.T) @ unit(self.documents @ L.T).T).argmax(axis=1)
        return 100 * float(np.mean([pair in right for pair in zip(asked.tolist(), first.tolist(), strict=True)]))


def unit(rows: np.ndarray) -> np.ndarray:
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def adapter(queries: np.ndarray, documents: np.ndarray, batch_size: int, rate: float) -> list[np.ndarray]:
    """A linear layer from the identity, trained by Adam on an in-batch softmax. Its matrix after each of EPOCHS."""
    rng, W = np.random.default_rng(0), np.eye(queries.shape[1], dtype=np.float32)
    mean, square, step, kept = np.zeros_like(W), np.zeros_like(W), 0, []
    for epoch in range(1, max(EPOCHS) + 1):
        for batch in np.array_split(rng.permutation(len(queries)), -(-len(queries) // batch_size)):
            rows, count = np.concatenate([queries[batch], documents[batch]]), len(batch)
            mapped = rows @ W.T
            lengths = np.linalg.norm(mapped, axis=1, keepdims=True)
            mapped /= lengths
            odds = np.exp(SHARPNESS * (mapped[:count] @ mapped[count:].T - 1))
            slope = SHARPNESS / count * (odds / odds.sum(axis=1, keepdims=True) - np.eye(count, dtype=np.float32))
            back = np.concatenate([slope @ mapped[count:], slope.T @ mapped[:count]])
            gradient = ((back - mapped * np.sum(back * mapped, axis=1, keepdims=True)) / lengths).T @ rows
            step += 1
            mean += 0.1 * (gradient - mean)
            square += 0.001 * (gradient * gradient - square)
            W -= rate / (1 - 0.9**step) * mean / (np.sqrt(square / (1 - 0.999**step)) + 1e-8)
        kept += [W.copy()] * (epoch in EPOCHS)
    return kept
