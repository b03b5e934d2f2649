"""Invented lists of people, some of whom are entered several times with mistakes."""

import numpy as np
import pandas as pd

SYLLABLES = [start + vowel + end for start in "bcdfghjklmnprstvw" for vowel in "aeiou" for end in ("", "n", "r", "l")]
LETTERS, DIGITS = "abcdefghijklmnopqrstuvwxyz", "0123456789"


def people(n_rows: int, seed: int = 0, repeated: float = 0.25, noise: float = 0.15) -> tuple[pd.DataFrame, np.ndarray]:
    """Return the rows, and the number of the person in each.

    A share `repeated` of the rows repeat an earlier person, with each cell mistyped or left out with probability
    `noise`. Names follow Zipf's law, and a fifth of the people share a surname and an address with a relative.
    """
    rng, count = np.random.default_rng(seed), round(n_rows * (1 - repeated))

    def common_and_rare(n_words: int, n_syllables: int) -> pd.Series:
        words = np.array(["".join(each) for each in rng.choice(SYLLABLES, (n_words, n_syllables))], object)
        shares = 1 / (np.arange(n_words) + 10)
        return pd.Series(words[rng.choice(n_words, count, p=shares / shares.sum())])

    def digits(low: int, high: int) -> pd.Series:
        return pd.Series(rng.integers(low, high, count)).astype(str)

    table = pd.DataFrame({"first_name": common_and_rare(2000, 2), "surname": common_and_rare(50_000, 3)})
    table["born"] = (np.datetime64("1940-01-01") + rng.integers(24_000, size=count)).astype(str)
    table["street"] = (
        digits(1, 200) + " " + common_and_rare(20_000, 3) + rng.choice([" road", " street", " lane"], count)
    )
    table["town"] = common_and_rare(1000, 3)
    home, moved = ["surname", "street", "town"], np.flatnonzero(rng.random(count) < 0.1)
    table.loc[moved, home] = table.loc[rng.integers(count, size=len(moved)), home].to_numpy()
    table["email"] = table["first_name"] + "." + table["surname"] + digits(1, 99) + "@example.org"
    table["phone"], table["plan"] = digits(10**8, 10**9), rng.choice(["free", "paid"], count)

    person = np.append(np.arange(count), rng.integers(count, size=n_rows - count))
    cells = table.to_numpy(object)[person]
    for row, column in np.argwhere(rng.random((n_rows - count, cells.shape[1])) < noise).tolist():
        cells[count + row, column] = _mistyped(cells[count + row, column], *rng.random(3))
    cells[rng.random(n_rows) < 0.3, -3], cells[rng.random(n_rows) < 0.3, -2] = None, None
    order = rng.permutation(n_rows)
    return pd.DataFrame(cells[order], columns=table.columns), person[order]


def _mistyped(text: str, kind: float, where: float, which: float) -> str | None:
    """Leave the cell out, or drop, swap or replace one of its characters."""
    place = int(where * (len(text) - 1))
    before, (first, second), after = text[:place], text[place : place + 2], text[place + 2 :]
    keys = DIGITS if first.isdigit() else LETTERS
    middle = [None, second, second + first, keys[int(which * len(keys))] + second][int(4 * kind)]
    return None if middle is None else before + middle + after
