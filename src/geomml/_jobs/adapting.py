"""`geomml adapt`: fit MatchGMML on files of vectors, and score it on queries that it has not seen."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from geomml._core.arrays import Floats, row_blocks
from geomml._core.runtime.notices import silenced
from geomml._core.stats.distinct import row_keys
from geomml._files.options import UNLABELLED, ReadOptions, TableError, listed
from geomml._jobs.comparison.evaluation import Progress
from geomml._jobs.comparison.scores import paired_margin
from geomml._learners.base.inputs import checked_vectors
from geomml._learners.estimators.match_gmml import MatchGMML
from geomml._learners.supervision.matches import linked
from geomml._neighbors.ranking import query_scores
from geomml._tables.read import read_source

N_FOLDS, ENOUGH_QUERIES, KS = 3, 2000, (1, 5, 10)
LEAST_FAMILIES = 6


def read_vectors(path: str, width: int | None = None) -> tuple[Floats, list[str]]:
    """The rows, and what the reader has to say of them. A .npy file is mapped, whatever its size."""
    if path.lower().endswith(".npy"):
        try:
            return checked_vectors(path, np.load(path, mmap_mode="r", allow_pickle=False), width), []
        except (EOFError, SyntaxError, OverflowError):
            raise TableError(f"{path} is not a whole .npy array of numbers.") from None
    options = ReadOptions(task=UNLABELLED)
    table = read_source(path, options)
    names, notices = table.schema.numeric, list(table.notices)
    vectors = {name.rpartition("[")[0] for name in names if name.endswith("]")}
    if len(vectors) > 1:
        raise TableError(f"{path} holds several columns of vectors, {listed(sorted(vectors))}. Keep one in each file.")
    used = [place for place, name in enumerate(names) if name.endswith("]") or not vectors]
    if others := [*(name for name in names if vectors and not name.endswith("]")), *table.schema.categorical]:
        notices.append(f"Only the vectors in {path} are used, and not {listed(others)}.")
    return checked_vectors(path, table.features.numeric[:, used].astype(np.float32), width), notices


def adapt(
    queries: Floats, documents: Floats, corpus: Floats | None, n_components: int | None, seed: int, progress: Progress
) -> tuple[MatchGMML, dict[str, Any]]:
    """A model of all the matches, and what `--json` prints. No query is scored by a model that saw its family."""
    new_model, rng = partial(MatchGMML, n_components=n_components, random_state=seed), np.random.default_rng(seed)
    progress("fitting", 0, N_FOLDS + 1)
    model = new_model().fit(queries, documents, corpus=corpus)
    query_rows, document_rows, links, families = linked(queries, documents)
    if (n_families := int(families.max()) + 1) < LEAST_FAMILIES:
        raise ValueError(
            f"The matches form only {n_families} sets that share no query or document, but scoring on unseen queries "
            f"needs {LEAST_FAMILIES}. If the documents stand for classes, use `geomml fit`."
        )
    others = np.empty(0, np.intp)
    if corpus is not None:
        keys, first = np.unique(row_keys(corpus, np.float32), return_index=True)
        others = np.sort(first[~np.isin(keys, row_keys(documents, np.float32))])

    def searched(change: Any) -> Iterator[Floats]:
        for rows, chosen in ((documents, document_rows), (documents if corpus is None else corpus, others)):
            yield from (change(rows[chosen[block]]) for block in row_blocks(len(chosen), rows.shape[1]))

    n_folds = max(N_FOLDS, len(query_rows) // ENOUGH_QUERIES)
    folds, runs, clusters = rng.permutation(n_families)[families] % n_folds, [], []
    for fold in range(min(n_folds, N_FOLDS)):
        progress(f"scoring part {fold + 1}", fold + 1, N_FOLDS + 1)
        train, test = links[folds != fold], links[folds == fold]
        with silenced():
            fitted = new_model().fit(
                queries[query_rows[train[:, 0]]], documents[document_rows[train[:, 1]]], corpus=corpus
            )
        asked, first, places = np.unique(test[:, 0], return_index=True, return_inverse=True)
        rows, own = queries[query_rows[asked]], np.column_stack([places, test[:, 1]])
        changes = np.asarray, fitted.transform
        runs.append([query_scores(change(rows), partial(searched, change), own, KS) for change in changes])
        clusters.append(families[folds == fold][first])
        if sum(map(len, clusters)) >= ENOUGH_QUERIES:
            break
    summary: dict[str, Any] = {"before": {}, "after": {}, "gain_interval": {}}
    for name in runs[0][0]:
        before, after = (np.concatenate([run[side][name] for run in runs]) for side in (0, 1))
        gain, margin = float(after.mean() - before.mean()), paired_margin(after - before, np.concatenate(clusters))
        summary["before"][name], summary["after"][name] = float(before.mean()), float(after.mean())
        summary["gain_interval"][name] = [gain - margin, gain + margin]
    summary |= {"queries_scored": sum(map(len, clusters)), "documents_searched": len(document_rows) + len(others)}
    return model, summary | {"outputs": len(model.components_), "steps": model.n_iter_}
