"""Fit the command's model on files larger than memory, with GMML or LocalGMML.

Three passes hold one batch at a time: for the columns' roles and the classes, for the means that scale
columns and fill gaps, and for the class statistics and LocalGMML's sample.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from geomml._columns.categories import Categories, category_counts
from geomml._columns.encoder import Encoder
from geomml._columns.numbers import RunningMoments
from geomml._core.arrays import Ints, row_blocks
from geomml._core.runtime.memory import SOLVE_MATRICES, check_fits
from geomml._core.stats.moments import pair_factors
from geomml._core.stats.summary import Summary, sampling_chances
from geomml._predictor.examples import Examples
from geomml._predictor.fit import fit_model
from geomml._predictor.metric import stages_of
from geomml._predictor.recipe import Recipe
from geomml._predictor.space import Space
from geomml._predictor.table.table_model import TableModel
from geomml._predictor.targets.classes import ClassTarget
from geomml._predictor.targets.scoring import checked_scoring
from geomml._solvers.local_sample import sample_size
from geomml._tables.columns.labels import is_measurement
from geomml._tables.columns.stream_survey import StreamSurveyor
from geomml._tables.features import Features
from geomml._tables.options import CLASSES, ReadOptions, TableError, quoted
from geomml._tables.read import labelled_rows, open_source, surveyor_for
from geomml._workflow.fitting import FitSettings
from geomml._workflow.methods import METHODS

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
        sizes = dict(zip(self.survey.classes, self.survey.class_sizes, strict=True))
        if options.task is None and is_measurement(sizes, set()):
            self.raw.notice(
                f"{quoted(self.survey.schema.label)} holds many different numbers, but --stream takes each as a class. "
                "For regression, leave out --stream."
            )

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


def fit_stream(table: StreamedTable, method: str, settings: FitSettings) -> TableModel:
    survey, schema, k = table.survey, table.survey.schema, settings.k
    sizes, scoring = np.array(survey.class_sizes, float), checked_scoring(settings.scoring, survey.class_sizes, k)[0]
    schema.check_outputs(settings.n_components)
    check_fits(
        8 * schema.width * (SOLVE_MATRICES * schema.width + 6 * len(sizes)),
        f"Streaming {schema.width:,} numbers and categories in {len(sizes):,} classes",
        "Leave columns out with --ignore, or fit fewer rows without --stream.",
    )
    kept = sampling_chances(sizes, min(MOST_STORED_ROWS, MOST_STORED_CELLS // schema.width))
    moments, stored, rng = RunningMoments(schema.numeric), [], np.random.default_rng(settings.seed)
    counts = [np.zeros(len(names), np.intp) for names in schema.categorical.values()]
    for part in table.parts("pass 2 of 3"):
        moments.add(part.features.numeric)
        counts = list(map(np.add, counts, category_counts(part.features, schema)))
        if not settings.metric_only:
            stored.append(part[np.flatnonzero(rng.random(len(part.codes)) < kept[part.codes])])
    encoder, factors = Encoder([moments.step(), Categories.of_counts(counts, len(schema.numeric))]), pair_factors(sizes)
    chances = sampling_chances(sizes, 0 if method == "gmml" else sample_size(schema.width, MOST_SAMPLED_CELLS))
    # Scaled columns lose nothing that the rounds would keep by being held in float32.
    summaries = (
        Summary.of_chunk(encoder(part.features[block]), part.codes[block], None, factors, chances, rng, np.float32)
        for part in table.parts("pass 3 of 3")
        for block in row_blocks(len(part.codes), schema.width)
    )
    learner = METHODS[method].new_learner(settings.seed, settings.n_components).set_output(transform="default")
    learner.fit(Summary.of_parts(summaries), None)
    space = Space(encoder, stages_of(learner), "euclidean")
    model = TableModel(method, survey.classes, learner, schema, space, k or 0, scoring, int(sizes.sum()))
    if not stored:
        return model
    features, codes = Features.stacked([part.features for part in stored]), np.concatenate([p.codes for p in stored])
    # The sample favours rare classes. These weights undo that, for a vote that is sized and calibrated on it.
    weights, ids = sizes[codes] / np.bincount(codes)[codes], pl.concat([part.ids for part in stored])
    sample = Examples(features, ClassTarget(codes, len(sizes)), schema, ids, class_weight=None if k else weights)
    fit = fit_model(sample, Recipe(rng, rule="plain" if k else "vote", n_neighbors=k, fitted=(encoder, learner)))
    return replace(model, fitted=fit.model, k=fit.vote_size)
