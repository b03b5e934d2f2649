"""Fit a classifier on files larger than memory, with GMML or LocalGMML.

Three passes hold one batch at a time: for the columns' roles and the classes, for the means that scale
columns and fill missing values, and for the class statistics and LocalGMML's sample.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from geomml._api.methods import LINEAR, METHODS, fit_settings
from geomml._api.predictor import MetricPredictor
from geomml._columns.calendar import fit_calendar
from geomml._columns.categories import Categories, category_counts
from geomml._columns.encoder import Encoder, fit_encoder
from geomml._columns.missing import fit_missing_indicators
from geomml._columns.numbers import RunningMoments, fit_numbers
from geomml._columns.step import TrainingRows
from geomml._core.arrays import Ints, row_blocks
from geomml._core.runtime.memory import SOLVE_MATRICES, check_fits
from geomml._core.stats.moments import pair_factors
from geomml._core.stats.summary import Summary, sampling_rates
from geomml._files.cells import Batch
from geomml._files.options import CLASSES, MOST_CATEGORIES, MOST_INDICATORS, ReadOptions, TableError, listed, quoted
from geomml._files.values import CATEGORICAL, FREE_TEXT, class_key
from geomml._learners.base.estimator import forget_stream
from geomml._learners.solvers.local_gmml import sample_size
from geomml._model.fit import Fit, fit_model
from geomml._model.members.learning import stages_of
from geomml._model.model import Model
from geomml._model.space import Space
from geomml._model.targets.classes import ClassTarget
from geomml._model.targets.scoring import checked_scoring
from geomml._model.training_data import TrainingData
from geomml._tables.classes import Classes
from geomml._tables.features import Features
from geomml._tables.inference.assign import Roles
from geomml._tables.inference.labels import is_measurement
from geomml._tables.inference.outlying import bounds_by_name
from geomml._tables.inference.profile import MOST_SPELLINGS
from geomml._tables.inference.survey import Survey, Surveyor
from geomml._tables.read import input_attributes, labelled_rows, open_source, surveyor_for
from geomml._tables.row_ids import RowIds

SAMPLE_CELLS = 1 << 20
MOST_STORED_ROWS = 100_000
MOST_STORED_CELLS = 1 << 23
MOST_SAMPLED_CELLS = 1 << 24  # for LocalGMML's rounds


class StreamSurveyor(Surveyor):
    """The first pass, which judges outlying values on an even sample of the rows."""

    sample: Features
    uses_ids = False

    def _settle_roles(self, found: Roles) -> None:
        """Effects need every row's label at once, and too many indicators would make the statistics too large."""
        found.used |= {i: CATEGORICAL for i in found.of(FREE_TEXT) if found.first_guess[i] == CATEGORICAL}
        self._count_spellings({i: p for i, p in found.of(CATEGORICAL).items() if p.spellings}, MOST_SPELLINGS)
        sizes = {i: len({*map(class_key, p.spellings or ())}) or math.inf for i, p in found.of(CATEGORICAL).items()}
        left_out, total = list(found.of(FREE_TEXT)), 0.0
        for position in sorted(sizes, key=sizes.__getitem__):
            total += sizes[position]
            left_out += [position] * (sizes[position] > MOST_CATEGORIES or total > MOST_INDICATORS)
        for position in left_out:
            found.set_aside(position, "not streamed")
        if left_out:
            self.table.notice(
                f"--stream leaves out {listed([self.table.names[i] for i in sorted(left_out)])}: free text and "
                f"categories of over {MOST_CATEGORIES:,} values are used only without it."
            )

    def survey(self, batches: Iterable[Batch], advance: Callable[[int], None] = lambda _: None) -> Survey:
        sample: list[Batch] = []
        survey = super().survey(self._sampled(batches, sample), advance)
        parts, labels, _ = zip(*(labelled_rows(survey, batch, 0) for batch in sample), strict=True)
        schema, codes, self.sample = survey.schema, np.concatenate(labels), Features.stacked(parts)
        numeric, codes = self.sample.numeric[codes >= 0], codes[codes >= 0]
        ranges = np.array(survey.ranges).reshape(-1, 2).T
        if sum(map(len, sample)) < survey.n_rows:
            # The sample is likely to miss a single outlying cell.
            numeric, codes = np.vstack([numeric, ranges]), np.append(codes, [len(survey.classes) + 1] * 2)
        if not (bounds := bounds_by_name(numeric, codes, schema, self.options)):
            return survey
        name = next(iter(bounds))
        low, high = ranges[:, schema.numeric.index(name)]
        example = f"{high if high > bounds[name][1] else low:.12g}"
        self.table.notice(
            f"Treated extreme values in {listed(list(bounds))} as missing, such as {example}, which is far from all "
            f"others in its column. --missing {example} says so outright, and --numeric {quoted(name)} keeps them."
        )
        return replace(survey, schema=replace(schema, bounds=schema.bounds | bounds))

    def _sampled(self, batches: Iterable[Batch], sample: list[Batch]) -> Iterator[Batch]:
        """Passes the batches on, and fills `sample`, which is thinned whenever it grows too large."""
        share, room, rng = 1.0, max(SAMPLE_CELLS // len(self.table.names), 200), np.random.default_rng(0)
        for batch in batches:
            yield batch
            sample.append(batch[np.flatnonzero(rng.random(len(batch)) < share)])
            while sum(map(len, sample)) > room:
                sample[:], share = [part[np.flatnonzero(rng.random(len(part)) < 0.5)] for part in sample], share / 2
            sample[:] = filter(len, sample)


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
        assert isinstance(surveyor, StreamSurveyor)
        self.sample = surveyor.sample
        sizes = dict(zip(self.survey.classes, self.survey.class_sizes, strict=True))
        if options.task is None and is_measurement(sizes, set()):
            self.raw.notice(
                f"{quoted(self.survey.schema.label)} holds many different numbers, but --stream takes each as a class. "
                "For regression, leave out --stream."
            )

    def parts(self, task: str) -> Iterator[tuple[Features, Ints, pl.Series]]:
        """The features, class codes and identifiers of each batch's labelled rows."""
        survey, done = self.survey, 0
        sizes = np.zeros(len(survey.classes), np.intp)
        for batch in self.raw.batches(self._text_columns):
            features, codes, ids = labelled_rows(survey, batch, done)
            done, kept = done + len(codes), np.flatnonzero(codes >= 0)
            sizes += np.bincount(codes[kept], minlength=len(sizes))
            self._progress(task, done, survey.n_rows)
            if len(kept):
                yield (features, codes, ids) if len(kept) == len(codes) else (features[kept], codes[kept], ids[kept])
        if sizes.tolist() != survey.class_sizes:
            raise TableError(f"{self.raw.name} changed while it was being read. Run the command again.")


def fit_stream(table: StreamedTable, estimator: MetricPredictor) -> Any:
    """Fit a classifier whose metric is gmml or local-gmml, and whose rule is a vote. It stores a sample of the rows."""
    survey, schema, sizes = table.survey, table.survey.schema, np.array(table.survey.class_sizes, float)
    settings = fit_settings(ClassTarget(np.empty(0), len(sizes)), estimator.metric, **estimator._settings())
    method, n_rows = "gmml" if settings.method == "gmml" else LINEAR, int(sizes.sum())
    others, _ = fit_encoder(TrainingRows(table.sample, schema), [fit_numbers, fit_missing_indicators, fit_calendar])
    width = len(others.owners) + sum(map(len, schema.categorical.values()))
    schema.check_outputs(estimator.n_components)
    check_fits(
        8 * width * (SOLVE_MATRICES * width + 6 * len(sizes)),
        f"Streaming {width:,} numbers and categories in {len(sizes):,} classes",
        "Leave columns out with --ignore, or fit fewer rows without --stream.",
    )
    kept = sampling_rates(sizes, min(MOST_STORED_ROWS, MOST_STORED_CELLS // width))
    moments, stored, rng = RunningMoments(schema.numeric), [], np.random.default_rng(estimator.random_state)
    counts = [np.zeros(len(names), np.intp) for names in schema.categorical.values()]
    for features, codes, ids in table.parts("pass 2 of 3"):
        moments.add(features.numeric)
        counts = list(map(np.add, counts, category_counts(features, schema)))
        if not settings.metric_only:
            rows = np.flatnonzero(rng.random(len(codes)) < kept[codes])
            stored.append((features[rows], codes[rows], ids[rows]))
    if settings.metric_only:
        schema = schema.without_rare(counts, settings.least_rows)
        table.survey, counts = replace(survey, schema=schema), [each[each >= settings.least_rows] for each in counts]
    encoder = Encoder([moments.step(), Categories.of_counts(counts, len(schema.numeric)), *others.steps[1:]])
    factors = pair_factors(sizes)
    rates = sampling_rates(sizes, 0 if method == "gmml" else sample_size(width, MOST_SAMPLED_CELLS))
    # Scaled columns lose nothing that the rounds would keep by being held in float32.
    summaries = (
        Summary.of_chunk(encoder(features[block]), codes[block], None, factors, rates, rng, np.float32)
        for features, codes, _ in table.parts("pass 3 of 3")
        for block in row_blocks(len(codes), width)
    )
    learner = (
        METHODS[method].new_learner(estimator.random_state, estimator.n_components).set_output(transform="default")
    )
    learner.fit(Summary.of_parts(summaries), None)
    classes = Classes(schema.typed_labels(survey.classes), survey.classes)
    space = Space(encoder, stages_of(learner), "euclidean")
    if settings.metric_only:
        forget_stream(learner)
        shares = space.importances(learner, len(schema.feature_names))
        scoring = checked_scoring(settings.scoring, len(sizes))
        model = Model(settings.method, schema, space, classes, scoring=scoring, importances=shares)
    else:
        parts = list(zip(*stored, strict=True))
        codes, row_ids = np.concatenate(parts[1]), RowIds.of(pl.concat(parts[2]).to_numpy())
        row_ids = replace(row_ids, next_number=survey.n_rows + 1)
        # The sample favours rare classes. These weights undo that, for a vote that is sized and calibrated on it.
        weights = None if settings.is_plain else sizes[codes] / np.bincount(codes)[codes]
        sample = TrainingData(
            Features.stacked(parts[0]), schema, ClassTarget(codes, len(sizes)), classes, row_ids, class_weight=weights
        )
        rule = "plain" if settings.is_plain else "vote"
        model = fit_model(
            sample, replace(settings, rule=rule, ranks=False, trees=False, learner=None, prefitted=(encoder, learner))
        ).model
    estimator.__dict__.update(input_attributes(None, schema))
    return estimator._holding(Fit(replace(model, training_rows=n_rows), learner))
