"""Splink on the three sets of people, with comparisons and blocking rules written for each, as its guide advises."""

import logging
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from benchmarks.link_tasks import Task
from benchmarks.measure import Unavailable
from geomml._core.stats.labels import components


class Model(NamedTuple):
    names: list[str]
    date: str
    date_format: str
    codes: list[str]
    exact: list[str]
    blocks: list[list[str]]  # The last two also train the model.
    sure: list[
        list[str]
    ]  # Rows that agree on one of these lists are taken for matches, to estimate how many there are.


_FEBRL = Model(
    ["given_name", "surname", "address_1", "suburb"],
    "date_of_birth",
    "%Y%m%d",
    ["soc_sec_id", "postcode"],
    ["street_number", "state", "address_2"],
    [["soc_sec_id"], ["given_name"], ["surname"], ["address_1"], ["postcode"], ["date_of_birth"]],
    [["soc_sec_id"], ["given_name", "surname", "date_of_birth"]],
)
_PREFIXES = ["substr(first_name, 1, 2)", "substr(surname, 1, 2)"]
_HISTORICAL = Model(
    ["first_name", "surname"],
    "dob",
    "%Y-%m-%d",
    ["postcode_fake"],
    ["birth_place", "occupation", "gender"],
    [
        ["substr(first_name, 1, 3)", "substr(surname, 1, 4)"],
        *([first, second] for first in ("first_name", "surname") for second in ("dob", "postcode_fake", "birth_place")),
        ["substr(postcode_fake, 1, 3)", "dob"],
        [*_PREFIXES, "substr(dob, 1, 4)"],
        ["first_name", "surname"],
        ["dob", "birth_place"],
    ],
    [["first_name", "surname", "dob"], [_PREFIXES[0], "surname", "substr(postcode_fake, 1, 2)"]],
)
MODELS = {"febrl3": _FEBRL, "febrl4": _FEBRL, "historical_50k": _HISTORICAL}


def splink_groups(task: Task, thresholds: Sequence[float]) -> list[np.ndarray]:
    """Train with no labels, and return each row's connected component at each threshold."""
    try:
        import splink
        import splink.comparison_library as compare
    except ImportError:
        raise Unavailable("Install splink.") from None
    model, rows = MODELS[task.source], task.rows.assign(unique_id=np.arange(len(task.rows))).reset_index(drop=True)
    comparisons = [
        *map(compare.NameComparison, model.names),
        compare.DateOfBirthComparison(model.date, input_is_string=True, datetime_format=model.date_format),
        *(compare.DamerauLevenshteinAtThresholds(name, [1, 2]) for name in model.codes),
        *map(compare.ExactMatch, model.exact),
    ]
    blocks, sure = ([splink.block_on(*each) for each in rules] for rules in (model.blocks, model.sure))
    settings = splink.SettingsCreator(
        link_type="link_only" if task.n_left else "dedupe_only",
        comparisons=[each.configure(term_frequency_adjustments=True) for each in comparisons],
        blocking_rules_to_generate_predictions=blocks,
    )
    database = splink.DuckDBAPI()
    tables = [rows[: task.n_left], rows[task.n_left :]] if task.n_left else [rows]
    linker = splink.Linker([database.register(each) for each in tables], settings, log_level=logging.ERROR)
    linker.training.estimate_probability_two_random_records_match(sure, recall=0.7)
    linker.training.estimate_u_using_random_sampling(max_pairs=5e6, seed=0)
    for rule in blocks[-2:]:
        linker.training.estimate_parameters_using_expectation_maximisation(rule)
    found = linker.inference.predict(threshold_match_probability=min(thresholds)).as_pandas_dataframe()
    pairs, probabilities = found[["unique_id_l", "unique_id_r"]].to_numpy().T, found["match_probability"].to_numpy()
    return [components(pairs[:, probabilities >= threshold], len(rows)) for threshold in thresholds]
