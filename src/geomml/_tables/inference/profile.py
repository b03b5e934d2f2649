"""What each column holds, counted over all of its rows, a batch at a time."""

import math
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import polars as pl

from geomml._files.cells import Batch, Column
from geomml._files.number_text import MAY_BE_BOUNDED, matches, parse_bounds
from geomml._files.options import MOST_CATEGORIES
from geomml._files.values import DATE_PATTERN, EXACT_WHOLE, MISSING_NUMBER
from geomml._tables.inference.blocks import BLOCK_CELLS, Block, blocks

MOST_SPELLINGS = 4 * MOST_CATEGORIES
DISTINCT_SAMPLE = 100_000
_INFINITIES = [sign + word for sign in ("", "+", "-") for word in ("inf", "Inf", "INF", "infinity", "Infinity")]


class CellInFile(NamedTuple):
    file: str
    row: int
    text: str


@dataclass(slots=True)
class Profile:
    rows: int = 0
    present: int = 0  # cells that are neither empty nor a mark for a missing number
    words: int = 0  # present cells that are no number in either convention
    bounded: int = 0  # words that are a bound or a range, such as >20
    dates: int = 0
    long: int = 0  # whole numbers with more digits than a float holds
    # For each decimal mark: how many cells only it can read, and the first that is infinite or needs the other mark.
    only_point: int = 0
    only_comma: int = 0
    first_stray: dict[str, CellInFile] = field(default_factory=dict)
    first_word: CellInFile | None = None
    two_readings: CellInFile | None = None  # such as 1,234
    bare_integers: int = 0
    padded: int = 0  # whole numbers with a leading zero
    percents: int = 0
    zeros: int = 0  # that are spelled with no % sign, and need none
    amounts: int = 0  # cells with a currency sign
    holds_na: int = 0
    holds_empty: int = 0
    low: float = math.inf
    high: float = -math.inf
    whole: bool = True
    spellings: dict[str, int] | None = field(default_factory=dict)  # None once there are too many
    spelled_rows: int = 0  # spellings are not counted in a batch that holds only numbers
    head: list[Column] = field(default_factory=list)  # of the first batches

    @property
    def numbers(self) -> int:
        return self.present - self.words

    def head_values(self) -> pl.Series:
        """The first values, as text."""
        text = pl.concat([column[:DISTINCT_SAMPLE].as_text() for column in self.head]).str.strip_chars()
        return text.filter(~text.str.to_lowercase().is_in(list(MISSING_NUMBER)).fill_null(True)).head(DISTINCT_SAMPLE)


def add_batch(profiles: Mapping[int, Profile], batch: Batch, marks: Collection[str]) -> list[int]:
    """Returns the columns that could be categories, whose spellings are worth counting."""
    wordy = []
    head_rows = min(DISTINCT_SAMPLE, 4_000_000 // len(batch.columns) + 50)
    for block in blocks(batch, profiles, marks):
        own = [profiles[position] for position in block.positions]
        values = block.point if block.text is None else np.where(np.isnan(block.point), block.comma, block.point)
        missing = np.isnan(values)
        present, numbers = len(batch) - _counts(~block.present), len(batch) - _counts(missing)
        ranges = np.fmin.reduce(values, axis=1, initial=np.inf), np.fmax.reduce(values, axis=1, initial=-np.inf)
        whole = np.array([profile.whole for profile in own])
        whole[whole] = ((values[whole] == np.rint(values[whole])) | missing[whole]).all(axis=1)
        figures = (array.tolist() for array in (present, numbers, *ranges, whole))
        for position, profile, n_present, n_numbers, low, high, is_whole in zip(
            block.positions, own, *figures, strict=True
        ):
            column = batch.columns[position]
            if profile.rows < head_rows:
                profile.head.append(column)
            profile.rows += len(batch)
            profile.present += n_present
            profile.words += n_present - n_numbers
            profile.low, profile.high = min(profile.low, low), max(profile.high, high)
            profile.whole &= is_whole
            profile.only_point += n_numbers * (column.from_text and not is_whole)
        if block.text is not None or (present > numbers).any():
            _add_strays(own, block, batch)
        if block.text is not None:
            long = _add_text(own, block, block.text, batch)
            wordy += np.compress((present > numbers) | (numbers == 0) | long, block.positions).tolist()
    return wordy


def _counts(found: np.ndarray) -> np.ndarray:
    return found.sum(axis=1) if found.any() else np.zeros(len(found), np.intp)


def _add_strays(profiles: list[Profile], block: Block, batch: Batch) -> None:
    is_word = np.zeros(block.present.shape, bool)
    if block.text is not None:
        is_word = block.present & np.isnan(block.point) & np.isnan(block.comma)
        is_word &= ~block.text.is_in(_INFINITIES).fill_null(True).to_numpy().reshape(is_word.shape)
    for row in np.flatnonzero(is_word.any(axis=1)).tolist():
        profiles[row].first_word = profiles[row].first_word or _first(is_word[row], batch, block.positions[row])
    for mark, values in ((".", block.point), (",", block.comma)):
        strays = block.present & np.isnan(values) & ~is_word
        for row in np.flatnonzero(strays.any(axis=1)).tolist():
            if mark not in profiles[row].first_stray:
                profiles[row].first_stray[mark] = _first(strays[row], batch, block.positions[row])


def _first(found: np.ndarray, batch: Batch, position: int) -> CellInFile:
    index = int(found.argmax())
    return CellInFile(batch.file, int(batch.rows[index]), batch.columns[position].cell(index))


def _add_text(profiles: list[Profile], block: Block, text: pl.Series, batch: Batch) -> np.ndarray:
    """Returns which columns hold long whole numbers."""
    point, comma, shape = ~np.isnan(block.point), ~np.isnan(block.comma), block.present.shape
    words, dates = (block.present & ~point & ~comma).ravel(), np.zeros(len(text), bool)
    dates[words] = matches(text.filter(words), DATE_PATTERN)
    bounded = words & ~dates
    bounded[bounded] = matches(text.filter(bounded), MAY_BE_BOUNDED)
    if bounded.any():
        bounded[bounded] = ~np.isnan(parse_bounds(text.filter(bounded)))
    long = np.abs(block.point) >= EXACT_WHOLE
    if long.any():
        long &= matches(text, r"^-?[0-9]+$").reshape(shape)
    differ = point & comma & (block.point != block.comma)
    is_spelled = text.is_not_null().to_numpy().reshape(shape)
    tallies = {
        "dates": dates,
        "bounded": bounded,
        "long": long,
        "only_point": point & ~comma,
        "only_comma": comma & ~point,
        "bare_integers": is_spelled & (block.point == block.comma),
        "padded": matches(text, r"^0[0-9]+$"),
        "percents": (is_percent := matches(text, r"\d ?%$")),
        "zeros": (block.point == 0).ravel() & ~is_percent,
        "amounts": matches(text, "[$€£¥₹]"),
        "holds_na": (text == "NA").fill_null(False).to_numpy(),
        "holds_empty": (text.fill_null("") == "").to_numpy() & ~block.present.ravel(),
    }
    for name, cells in tallies.items():
        for profile, count in zip(profiles, cells.reshape(shape).sum(axis=1).tolist(), strict=True):
            setattr(profile, name, getattr(profile, name) + count)
    for row in np.flatnonzero(differ.any(axis=1)).tolist():
        profiles[row].two_readings = profiles[row].two_readings or _first(differ[row], batch, block.positions[row])
    return long.any(axis=1)


def add_spellings(
    profiles: Mapping[int, Profile], batch: Batch, positions: Sequence[int], most: float = MOST_SPELLINGS
) -> None:
    """Count each spelling, and give up on a column that has over `most`."""
    positions = [position for position in positions if profiles[position].spellings is not None]
    step = max(1, BLOCK_CELLS // len(batch))
    for start in range(0, len(positions), step):
        part = positions[start : start + step]
        text = pl.concat([batch.columns[position].as_text() for position in part])
        cells = pl.DataFrame({"position": np.repeat(part, len(batch)), "text": text})
        counts = cells.drop_nulls().group_by("position", "text").len()
        sizes = Counter(dict(counts["position"].value_counts().rows()))
        crowded = [position for position, size in sizes.items() if size > most]
        for position, spelling, count in counts.filter(~pl.col("position").is_in(crowded)).rows():
            spellings = profiles[position].spellings
            assert spellings is not None
            spellings[spelling] = spellings.get(spelling, 0) + count
        for position in part:
            profile = profiles[position]
            profile.spelled_rows += len(batch)
            if max(sizes[position], len(profile.spellings or ())) > most:
                profile.spellings = None
