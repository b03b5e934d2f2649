"""Fit the command's model on files larger than memory, with GMML or LocalGMML.

Three passes hold one batch at a time: for the columns' roles and the classes, for the means that scale
columns and fill gaps, and for the class statistics and LocalGMML's sample.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from geomml._core.arrays import Floats, Ints, row_blocks
from geomml._core.runtime.memory import SOLVE_MATRICES, check_fits
from geomml._core.stats.moments import pair_factors
from geomml._core.stats.summary import Summary, sampling_chances
from geomml._estimators.learners.gmml import GMML
from geomml._estimators.learners.local_gmml import LocalGMML
from geomml._neighbors.predictor import Predictor
from geomml._solvers.local_sample import sample_size
from geomml._solvers.predictor import Examples, learn_predictor
from geomml._tables.columns.encode import EncoderFitter
from geomml._tables.columns.stream_survey import StreamSurveyor
from geomml._tables.features import Features
from geomml._tables.options import CLASSES, ReadOptions, TableError
from geomml._tables.read import labelled_rows, open_source, surveyor_for
from geomml._workflow.decisions import checked_scoring
from geomml._workflow.model.fitting import embedding_of, shuffled
from geomml._workflow.model.parts import map_features
from geomml._workflow.model.plain_vote import PlainPredictor
from geomml._workflow.model.table_model import TableModel

MOST_STORED_ROWS = 100_000
MOST_STORED_CELLS = 1 << 23
MOST_SAMPLED_CELLS = 1 << 24  # for LocalGMML's rounds


@dataclass(frozen=True)
class Part:
    features: Features
    codes: Ints
    ids: pl.Series

    def __getitem__(self, rows: Ints) -> "Part":
        return Part(self.features[rows], self.codes[rows], self.ids.gather(rows))


class StreamedTable:
    """Making one takes the first pass."""

    def __init__(self, paths: Sequence[str], options: ReadOptions, progress: Callable[[str, int, int], None]) -> None:
        raw = open_source(paths[0], options, *paths[1:], limited=False)
        surveyor = surveyor_for(raw, replace(options, task=CLASSES), StreamSurveyor)
        self.raw = surveyor.table
        self._text_columns, self._progress = surveyor.text_columns(), progress
        self.survey = surveyor.survey(
            self.raw.batches(self._text_columns), lambda done: progress(f"pass 1 of 3: {done:,} rows", 0, 0)
        )

    def sample_codes(self) -> Ints:
        """Class codes in the table's proportions, for choosing a score."""
        sizes = np.array(self.survey.class_sizes)
        return np.repeat(np.arange(len(sizes)), np.ceil(sizes * min(1, 1e7 / sizes.sum())).astype(np.intp))

    def parts(self, task: str) -> Iterator[Part]:
        """The labelled rows of each batch."""
        survey, done = self.survey, 0
        sizes = np.zeros(len(survey.classes), np.intp)
        for batch in self.raw.batches(self._text_columns):
            features, codes, ids = labelled_rows(survey, batch, done)
            part = Part(features, codes, ids)
            part = part if codes.min() >= 0 else part[np.flatnonzero(codes >= 0)]
            done += len(codes)
            sizes += np.bincount(part.codes, minlength=len(sizes))
            self._progress(task, done, survey.n_rows)
            if len(part.codes):
                yield part
        if sizes.tolist() != survey.class_sizes:
            raise TableError(f"{self.raw.name} changed while it was being read. Run the command again.")


def fit_stream(
    table: StreamedTable,
    method: str,
    *,
    k: int | str,
    seed: int,
    n_components: int | None,
    metric_only: bool,
    scoring: str | None,
) -> TableModel:
    survey, schema = table.survey, table.survey.schema
    sizes = np.array(survey.class_sizes, dtype=float)
    schema.check_outputs(n_components)
    scoring = checked_scoring(scoring, table.sample_codes(), k)[0]
    check_fits(
        8 * schema.width * (SOLVE_MATRICES * schema.width + 6 * len(sizes)),
        f"Streaming {schema.width:,} numbers and categories in {len(sizes):,} classes",
        "Leave columns out with --ignore, or fit fewer rows without --stream.",
    )
    kept = sampling_chances(sizes, min(MOST_STORED_ROWS, MOST_STORED_CELLS // schema.width))
    fitter, stored, rng = EncoderFitter(schema), [], np.random.default_rng(seed)
    for part in table.parts("pass 2 of 3"):
        fitter.add(part.features)
        if not metric_only:
            stored.append(part[np.flatnonzero(rng.random(len(part.codes)) < kept[part.codes])])
    encoder, factors = fitter.encoder(), pair_factors(sizes)
    chances = sampling_chances(sizes, 0 if method == "gmml" else sample_size(schema.width, MOST_SAMPLED_CELLS))
    # Scaled columns lose nothing that the rounds would keep by being held in float32.
    summaries = (
        Summary.of_chunk(encoder(part.features[block]), part.codes[block], None, factors, chances, rng, np.float32)
        for part in table.parts("pass 3 of 3")
        for block in row_blocks(len(part.codes), schema.width)
    )
    learner = GMML() if method == "gmml" else LocalGMML(random_state=seed)
    learner.set_params(standardize=False, n_components=n_components)
    learner.set_output(transform="default").fit(Summary.of_parts(summaries), None)
    settings = embedding_of(learner), "euclidean", 0 if isinstance(k, str) else k, scoring, int(sizes.sum())
    model = TableModel(method, survey.classes, learner, schema, encoder, *settings)
    if not stored:
        return model
    features, codes = Features.stacked([part.features for part in stored]), np.concatenate([p.codes for p in stored])
    sample = Part(features, codes, pl.concat([part.ids for part in stored]))[shuffled(len(codes), seed)]
    return _with_vote(model, sample, sizes[sample.codes] / np.bincount(codes)[sample.codes], rng)


def _with_vote(model: TableModel, sample: Part, weights: Floats, rng: np.random.Generator) -> TableModel:
    """With no k, the vote is sized and calibrated on the sample. `weights` undo its bias to rare classes."""
    n_classes, embedding, k = len(model.classes), model.embedding, model.k
    if k:
        points = map_features(sample.features, model.encoder, embedding)
        predictor: Predictor = PlainPredictor.of(embedding, points, sample.codes, n_classes, k, "euclidean")
    else:
        examples = Examples(model.encoder(sample.features), sample.codes, n_classes, np.ones(len(weights)), weights)
        predictor, k = learn_predictor(examples, lambda *_: embedding.metric, "euclidean", False, "vote", None, rng)
    return replace(model, k=k, predictor=predictor, ids=sample.ids, originals=sample.features)
