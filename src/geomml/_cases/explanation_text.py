"""Put an explanation into words and two small tables, for the terminal, an HTML report or a notebook."""

import cmath
import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from geomml._core.runtime.caching import cached_property
from geomml._core.text import aligned, escaped, html_table, notebook_html, printable, shortened
from geomml._files.options import counted

MOST_NAMED, MOST_ACCOUNTED, MOST_COMPARED = 4, 8, 8
MOST_DISPLAYED = 10  # A notebook shows at most this many rows.
SITUATIONS = {
    "later": "is later than the training rows",
    "new_groups": "belongs to a group that training did not have",
    "later_new_groups": "is later than the training rows, and belongs to a new group",
}


class Cell(NamedTuple):
    text: str
    adjustment: str = ""

    def __str__(self) -> str:
        return f"{self.text} ({self.adjustment})" if self.text and self.adjustment else self.text or self.adjustment


@dataclass(frozen=True)
class Wording:
    entry: dict[str, Any]
    shown: Sequence[str] = ()  # columns that the user asked for

    @property
    def title(self) -> str:
        entry = self.entry
        own = f"id {entry['id']}" if isinstance(entry["id"], int) else entry["id"]
        name = f"Row {entry['row']:,}" + f" ({own})" * (str(entry["id"]) != str(entry["row"]))
        if "prediction" not in entry:
            return name
        if voters := entry.get("voters"):
            return f"{name}: {entry['prediction']}, by {entry['chance'] * voters:.0f} of {counted(voters, 'vote')}"
        if "chance" in entry:
            return f"{name}: {entry['prediction']}, with a probability of {percent(entry['chance'])}"
        ends = entry["interval"]
        within = f"; 90% interval {self._amount(ends[0])} to {self._amount(ends[1])}" if ends else ""
        return f"{name}: {self._amount(entry['prediction'])}{within}"

    @property
    def warning(self) -> str:
        guess = ", so the prediction is a guess" * ("prediction" in self.entry)
        return f"This row is unlike all training rows{guess}." * self.entry["unlike_training_rows"]

    @property
    def remarks(self) -> list[str]:
        entry, told = self.entry, []
        if "chance" in entry and (top := entry["chances"][0])["chance"] > entry["chance"] + 1e-9:
            told.append(
                f"{top['label']} is likelier, at {percent(top['chance'])}. The model's score favours rare classes, "
                f"and only {percent(entry['usual_chance'])} of training rows are {entry['prediction']}."
            )
        if self._is_blend:
            told.append(f"Each member's own answer: {self._members}.")
        if newness := SITUATIONS.get(entry.get("situation", "")):
            told.append(f"This row {newness}, so its prediction was calibrated on validation rows of the same kind.")
        for name, words in entry.get("words", {}).items():
            if moved := [
                f"“{word}” ({self._amount(size, '+')})" for word, size in words.items() if round(size, self._decimals)
            ]:
                told.append(f"The words in {name} that moved the prediction most: {', '.join(moved)}.")
        if not entry["cases"]:
            told.append("No training row passes the filters.")
        elif entry["cases"][0]["values"] is None:
            told.append("This model does not hold its cases' own values. Fit it again to see them.")
        if "prediction" not in entry:
            leads = {"near": "What makes them nearer than other rows", "far": "What still sets them apart"}
            told += [f"{lead}: {_named(entry[key])}." for key, lead in leads.items() if entry[key]]
        return told

    @property
    def account_heading(self) -> str:
        return f"Log odds of {self.entry['prediction']}" if "chance" in self.entry else "How it adds up"

    @cached_property
    def account(self) -> list[tuple[str, str, float | None]]:
        """The prediction's breakdown, as (name, amount, signed bar length). The first and last lines have no bar."""
        if (account := self.entry.get("account")) is None:
            return []
        values, columns = self.entry["values"], account["columns"]
        named = [name for name in list(columns)[:MOST_ACCOUNTED] if round(columns[name], self._decimals)]
        steps = [(f"{name}: {cell(values[name])}" if name in values else name, columns[name]) for name in named]
        if others := [amount for name, amount in columns.items() if name not in named]:
            steps.append((counted(len(others), "other column"), sum(others)))
        if round(account["cases"], self._decimals) or not steps:
            steps.append(("nearby cases" + " and other members" * self._is_blend, account["cases"]))
        longest, total = max(abs(amount) for _, amount in steps) or 1, sum(amount for _, amount in steps)
        return [
            ("a typical row", self._amount(account["base"]), None),
            *((name, self._amount(amount, "+"), amount / longest) for name, amount in steps),
            ("this row", self._amount(account["base"] + total), None),
        ]

    @cached_property
    def maps(self) -> dict[str, tuple[float, list[tuple[Any, float, float]]]]:
        """For each place, the scale bar's kilometres, and each case's id and position east and north on that scale."""
        found, maps = defaultdict(list), {}
        for case in self.entry["cases"]:
            for name, way in case.get("places", {}).items():
                found[name].append((case["id"], cmath.rect(way["km"], math.radians(way["bearing"]))))
        for name, steps in found.items():
            bar = float(f"{max(0.01, *(abs(step) for _, step in steps)):.0e}")
            maps[name] = bar, [(case, step.imag / bar, step.real / bar) for case, step in steps]
        return maps

    def columns(self, most: int) -> list[str]:
        """List the columns to show: those that were asked for, and then those that matter most to this row."""
        entry, cases = self.entry, self.entry["cases"]
        if not cases or cases[0]["values"] is None:
            return []
        if "account" in entry:
            sizes = {
                name: sum(abs(case["adjustments"][name]) for case in cases) for name in entry["account"]["columns"]
            }
            leading = [*list(sizes)[: MOST_NAMED - 1], *sorted(sizes, key=sizes.__getitem__, reverse=True)]
        else:
            leading = [*list(entry["near"])[:MOST_NAMED], *entry["far"], *entry["near"], *entry["values"]]
        return list(dict.fromkeys([*self.shown, *self.maps, *leading]))[: max(most, len(self.shown))]

    def grid(self, most: int = MOST_COMPARED) -> list[list[Cell]]:
        """Return the lines of a table with a column for the row and one for each case. The first is the heading."""
        entry, cases, names = self.entry, self.entry["cases"], self.columns(most)

        def line(name: str, own: str, cells: Iterable[Cell]) -> list[Cell]:
            return [Cell(name), Cell(own), *cells]

        def compared(name: str) -> list[Cell]:
            own, *others = (cell(each["values"].get(name, "")) for each in [entry, *cases])
            if name in self.maps:
                others = [
                    f"{figure(way['km'], 2)} km" if (way := case["places"].get(name)) else "missing" for case in cases
                ]
            return line(name, own, map(Cell, others, (self._adjustment(case, [name]) for case in cases)))

        lines = [line("case", "this row", (Cell(str(case["id"])) for case in cases))]
        lines.append(line("distance", "", (Cell(figure(round(case["distance"], 9), 3)) for case in cases)))
        if "account" not in entry:
            return [*lines, *map(compared, names)] if cases else []
        lines += [line("label", "", (Cell(self._label(case)) for case in cases)), *map(compared, names)]
        if names and (rest := [name for name in entry["account"]["columns"] if name not in names]):
            lines.append(
                line(counted(len(rest), "other column"), "", (Cell("", self._adjustment(c, rest)) for c in cases))
            )
        if "chance" in entry:
            last = line(f"adjusted: {entry['prediction']}", "", (Cell(f"{case['adjusted']:z.2f}") for case in cases))
        else:
            last = line("adjusted", "", (Cell(self._amount(case["adjusted"])) for case in cases))
        return [*lines, last] if cases else []

    def lines(self, width: int = 110) -> list[str]:
        """Return the two tables as lines of text, each after an empty line."""
        account = [[self.account_heading, ""], *([name, amount] for name, amount, _ in self.account)]
        lines = ["", *aligned([[shortened(name, 44), amount] for name, amount in account])] if self.account else []
        if not (grid := self.grid()):
            return lines
        # Values that are too long for the table are listed below it, where they have room to be read.
        for limit in range(24, 9, -1):
            long = [row for row in grid[1:] if max(len(each.text) for each in row[1:]) > limit]
            cells = [
                [each._replace(text=shortened(each.text, limit) * (row not in long)) for each in row[1:]]
                for row in grid
            ]
            table = aligned(
                [[shortened(row[0].text, 24), *map(str, rest)] for row, rest in zip(grid, cells, strict=True)]
            )
            if max(map(len, table)) <= width:
                break
        for name, *values in long:
            listed = (
                f"{case.text}: {value.text}" for case, value in zip(grid[0][1:], values, strict=True) if value.text
            )
            table += ["", printable(name.text), *(f"  {shortened(line, width - 2)}" for line in listed)]
        return [*lines, "", *table]

    @property
    def _is_blend(self) -> bool:
        return len(self.entry.get("members", ())) > 1

    @property
    def _members(self) -> str:
        worded, members = percent if "chance" in self.entry else self._amount, self.entry["members"].items()
        return "; ".join(f"{name} (weight {each['weight']:.2f}) {worded(each['answer'])}" for name, each in members)

    def _label(self, case: dict[str, Any]) -> str:
        return str(case["label"]) if "chance" in self.entry else self._amount(case["label"])

    def _adjustment(self, case: dict[str, Any], names: list[str]) -> str:
        amount = sum(case.get("adjustments", {}).get(name, 0) for name in names)
        return self._amount(amount, "+") if "adjustments" in case and round(amount, self._decimals) else ""

    def _amount(self, value: float, sign: str = "") -> str:
        return (
            f"{value:{sign}z,.{self._decimals}f}" if self._decimals < 10 and abs(value) < 1e15 else f"{value:{sign}.4g}"
        )

    @cached_property
    def _decimals(self) -> int:
        """The number of decimals, which all amounts share so that they can be added up by eye."""
        if "chance" in self.entry:
            return 2
        account = self.entry["account"]
        size = max(abs(self.entry["prediction"]), abs(account["base"]), *map(abs, account["columns"].values()))
        return max(3 - math.floor(math.log10(size or 1)), 0)


class Explanations(list[dict[str, Any]]):
    """A dict for each row, as in `geomml explain --json`. It prints as the command's text, or in a notebook as HTML."""

    def __init__(self, entries: Iterable[dict[str, Any]] = (), shown: Sequence[str] = ()) -> None:
        super().__init__(entries)
        self._shown = shown

    def _wordings(self) -> list[Wording]:
        return [Wording(entry, self._shown) for entry in self]

    def __str__(self) -> str:
        return "\n\n".join(
            "\n".join([*map(printable, filter(None, [told.title, told.warning, *told.remarks])), *told.lines()])
            for told in self._wordings()
        )

    def _repr_html_(self) -> str:
        parts = []
        for told in self._wordings()[:MOST_DISPLAYED]:
            parts.append(f"<p><b>{escaped(told.title)}</b> {escaped(' '.join([told.warning, *told.remarks]))}</p>")
            account = [(told.account_heading, ""), *(line[:2] for line in told.account)]
            parts += [html_table(rows) for rows in (account, told.grid()) if len(rows) > 1]
        if len(self) > MOST_DISPLAYED:
            parts.append(f"<p>These are the first {MOST_DISPLAYED} of {len(self):,} rows.</p>")
        return notebook_html("".join(parts))


def cell(value: Any, digits: int = 7) -> str:
    return "missing" if value is None else figure(value, digits) if isinstance(value, float) else str(value)


def figure(value: float, digits: int) -> str:
    """Format a number to this many significant digits, but never round the digits before the point."""
    return f"{value:.0f}" if 10 ** (digits - 1) <= abs(value) < 1e15 else f"{value:.{digits}g}"


def percent(share: float) -> str:
    """Format a probability so that one just short of 0 or 1 is not shown as certain."""
    return "over 99%" if 0.99 < share < 1 - 1e-9 else "under 1%" if 0 < share < 0.005 else f"{share:.0%}"


def _named(shares: dict[str, float]) -> str:
    return ", ".join(f"{name} ({share:.0%})" for name, share in list(shares.items())[:MOST_NAMED])
