"""Tables with known matches: the public sets, and variations of them with other shares of duplicates."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.people import people
from geomml._core.stats.labels import components

MOST_ROWS = 5000  # in a variation


@dataclass(frozen=True)
class Task:
    source: str
    variation: str
    rows: pd.DataFrame  # of both tables, the left one's first
    entities: np.ndarray
    n_left: int = 0  # 0 for one table

    @property
    def tables(self) -> list[pd.DataFrame]:
        parts = [self.rows[: self.n_left], self.rows[self.n_left :]] if self.n_left else [self.rows]
        return [part.reset_index(drop=True) for part in parts]

    def f1(self, groups: np.ndarray) -> float:
        """Return F1 over all pairs of rows, in per cent."""
        return 200 * self._n_right(groups) / (_n_pairs(groups) + _n_pairs(self.entities))

    def precision(self, groups: np.ndarray) -> float:
        return 100 * self._n_right(groups) / _n_pairs(groups)

    def _n_right(self, groups: np.ndarray) -> int:
        return _n_pairs(groups.astype(np.int64) << 32 | self.entities)

    def only(self, variation: str, kept: np.ndarray, is_right: np.ndarray | None = None) -> "Task":
        """Keep some rows, as one table, or as two if `is_right` is given."""
        order = np.flatnonzero(kept) if is_right is None else np.argsort(np.where(kept, is_right, 2))[: kept.sum()]
        n_left = 0 if is_right is None else int((kept & ~is_right).sum())
        return Task(self.source, variation, self.rows.iloc[order], self.entities[order], n_left)


def public_sets(data: Path) -> Iterator[Task]:
    for folder in sorted(path for path in (data / "link").iterdir() if path.is_dir()):
        paths = [folder / f"{name}.csv.gz" for name in ("matches", "left", "right")]
        matches, *tables = (pd.read_csv(path, dtype=str) for path in paths if path.exists())
        n_left, rows = len(tables[0]) * (len(tables) - 1), pd.concat(tables).drop(columns="id")
        first, second = (pd.Index(tables[-side]["id"]).get_indexer(matches.iloc[:, side]) for side in (0, 1))
        yield Task(folder.name, "", rows, components(np.array([first, second + n_left]), len(rows)), n_left)


def training_tasks(data: Path) -> Iterator[Task]:
    rng = np.random.default_rng(0)
    for task in public_sets(data):
        yield task if task.n_left or len(task.rows) <= MOST_ROWS else task.only("", _draws(task, rng) < 0.15)
        # Its tables repeat products that the matches do not list, so taking a match away would leave a wrong label.
        if task.source != "amazon_google":
            yield from (*_variations(task, rng), *_tiny(task, rng, 12))
    for seed, (columns, repeated) in enumerate(_PEOPLE):
        rows, entities = people(MOST_ROWS, seed, repeated, noise=0.18)
        rows[["year", "month", "day"]] = rows["born"].str.extract(r"(\d*)-?(\d*)-?(\d*)")
        rows["short_name"], rows["common_name"] = rows["first_name"].str[:3] + "a", rows["surname"].str[:4] + "son"
        task = Task("people" if "surname" in columns else "namesakes", columns, rows[columns.split()], entities)
        yield from (
            task,
            _one_and_two(task, columns, entities >= 0, 1, rng)[1],
            *_tiny(task, rng, 12 * (repeated >= 0.1)),
        )
    rows["name"] = rows["first_name"] + " " + rows["surname"]
    for columns in (["name", "town"], ["name", "town", "born"], ["name", "plan"]):
        yield from _tiny(Task("people", "", rows[columns], entities), rng, 30)
    for path in sorted(each for name in ("data", "regression", "arena") for each in (data / name).glob("*.csv*"))[::4]:
        rows = pd.read_csv(path, nrows=20_000).drop(columns="fold", errors="ignore").iloc[:, :-1]
        yield from (_with_copies(path.name, rows, rng), _with_copies("tiny", rows[: rng.integers(4, 20)], rng, 1))
    for width in (1, 2, 3, 5):
        yield _with_copies(f"normal {width}", pd.DataFrame(rng.normal(size=(1200, width))).add_prefix("x"), rng)


_PEOPLE = [
    ("first_name surname born street town email phone plan", 0.25),
    ("first_name surname born street town email phone plan", 0.01),
    ("first_name surname born", 0.1),
    ("first_name surname email town plan", 0.02),
    ("first_name surname street town", 0.3),
    ("short_name common_name year month day", 0.1),
    ("short_name common_name year month day town plan", 0.03),
    ("short_name common_name year town street", 0.3),
]


def _variations(task: Task, rng: np.random.Generator) -> Iterator[Task]:
    """Make one table and two, with many matches and with few, and with fewer columns."""
    n_rows, sizes = len(task.rows), np.bincount(task.entities)[task.entities]
    is_small = (_draws(task, rng) < MOST_ROWS / (n_rows if task.n_left else task.entities.max())) | (
        task.n_left > 0
    ) & (sizes > 1)
    informative = (task.rows.nunique() * task.rows.notna().mean()).nlargest(max(task.rows.shape[1] // 4, 1)).index
    for name, share in [("many", 0.8), ("some", 0.25), ("few", 0.05), ("narrow", 0.6)]:
        source = replace(task, rows=task.rows[informative]) if name == "narrow" else task
        one, two = _one_and_two(source, name, is_small, share, rng)
        yield from [one] * (name != "some") + [two] * (name != "many" or not task.n_left)


def _tiny(task: Task, rng: np.random.Generator, count: int) -> Iterator[Task]:
    """Take a few entities that lie together when sorted by a column, so that strangers share a town or a brand."""
    filled = task.rows.columns[task.rows.notna().mean() > 0.7]
    for _ in range(count):
        order = np.argsort(task.rows[rng.choice(filled)].fillna("").to_numpy(), kind="stable")
        size = rng.choice([4, 4, 8, 20])
        near = order[rng.integers(len(order) - 2 * size) :][: 2 * size : 2]
        chosen = np.where(rng.random(size) < rng.choice([0.2, 0.6, 1]), near, rng.integers(len(order), size=size))
        both = _one_and_two(task, "tiny", np.isin(task.entities, task.entities[chosen]), rng.choice([0, 0.3, 0.6]), rng)
        yield from (each for each in both[: 1 + (0 < both[1].n_left < len(both[1].rows))] if len(each.rows) > 2)


def _one_and_two(task: Task, name: str, is_used: np.ndarray, share: float, rng: np.random.Generator) -> list[Task]:
    """Make one table and two, in which this share of the entities keep more than one row."""
    ranks, is_repeated = _ranks(task, rng), _draws(task, rng) < share
    is_right = np.arange(len(ranks)) >= task.n_left if task.n_left else (ranks == 1) ^ (_draws(task, rng) < 0.5)
    most = is_repeated * (1 + 4 * _draws(task, rng) ** 2)
    return [task.only(name, is_used & (ranks <= most)), task.only(name, is_used & (ranks <= is_repeated), is_right)]


def _with_copies(name: str, rows: pd.DataFrame, rng: np.random.Generator, count: int = 30) -> Task:
    """Take an ordinary table, and repeat a few rows with a cell in eight left out, cut short or moved a little."""
    rows = rows.drop_duplicates().sample(frac=1, random_state=0)[:1200].reset_index(drop=True)
    copies = rows[:count].copy()
    for column, cells in rows[:count].items():
        is_float, draws = cells.dtype.kind == "f", rng.random(count)
        moved = cells + rows[column].std() * rng.normal(0, 0.02, count) if is_float else cells.astype(str).str[:-1]
        copies[column] = (cells if is_float else cells.astype(str)).mask(draws < 0.12, moved).mask(draws < 0.03)
    both = pd.concat([rows.astype(object), copies.astype(object)]).map(str, na_action="ignore")
    return Task("tables", name, both, np.append(np.arange(len(rows)), np.arange(count)))


def _draws(task: Task, rng: np.random.Generator) -> np.ndarray:
    """Give all the rows of an entity one random number."""
    return rng.random(task.entities.max() + 1)[task.entities]


def _ranks(task: Task, rng: np.random.Generator) -> np.ndarray:
    """Number each entity's rows from 0, in a random order."""
    return pd.Series(rng.random(len(task.rows))).groupby(task.entities).rank().to_numpy(int) - 1


def _n_pairs(labels: np.ndarray) -> int:
    sizes = np.unique(labels, return_counts=True)[1]
    return int(sizes @ (sizes - 1)) // 2
