"""An explanation in words and a small table, for the terminal and the page alike."""

from dataclasses import dataclass
from typing import Any

from geomml._core.text import aligned, printable, shortened
from geomml._tables.options import counted

MOST_NAMED = 4


@dataclass(frozen=True)
class Wording:
    entry: dict[str, Any]

    @property
    def title(self) -> str:
        entry = self.entry
        name = f"Row {entry['row']:,}" + f" ({entry['id']})" * (str(entry["id"]) != str(entry["row"]))
        if voters := entry.get("voters"):
            return f"{name}: {entry['prediction']}, by {entry['chance'] * voters:.0f} of {counted(voters, 'vote')}"
        if "chance" in entry:
            return f"{name}: {entry['prediction']}, with a chance of {percent(entry['chance'])}"
        ends = entry["interval"]
        within = f"; 90% interval {figure(ends[0], 4)} to {figure(ends[1], 4)}" if ends else ""
        return f"{name}: {figure(entry['prediction'], 4)}{within}"

    @property
    def warning(self) -> str:
        is_unlike = self.entry["unlike_training_rows"]
        return "This row is unlike all training rows, so the prediction is a guess." if is_unlike else ""

    @property
    def remarks(self) -> list[str]:
        entry, told = self.entry, []
        if "chance" in entry and (top := entry["chances"][0])["chance"] > entry["chance"] + 1e-9:
            told.append(
                f"{top['label']} is likelier, at {percent(top['chance'])}. The model's score favours rare classes, "
                f"and only {percent(entry['usual_chance'])} of training rows are {entry['prediction']}."
            )
        rest = f"; the rest is spread over {counted(entry['other_rows'], 'other row')}" * bool(entry["other_rows"])
        cases = "nearest case accounts" if len(entry["cases"]) == 1 else f"{len(entry['cases'])} nearest cases account"
        has_trend = entry.get("rule") in ("adjusted", "blend")
        whole = "the weight of the cases that correct the trees' trend" if has_trend else "the prediction"
        told.append(f"The {cases} for {percent(entry['share'])} of {whole}{rest}.")
        if entry["cases"][0]["values"] is None:
            told.append("This model does not hold its cases' own values. A new one from `geomml fit` would.")
        return told

    @property
    def sentences(self) -> list[str]:
        """The remarks, and what the page draws as bars."""
        leads = {"near": "What makes them nearer than other rows", "far": "What still sets them apart"}
        return self.remarks + [f"{lead}: {_named(self.entry[key])}." for key, lead in leads.items() if self.entry[key]]

    def columns(self, most: int) -> list[str]:
        """Those that matter most to this row come first."""
        entry, half = self.entry, most // 2
        leading = [*list(entry["near"])[:half], *list(entry["far"])[:half], *entry["near"], *entry["far"]]
        return list(dict.fromkeys([*leading, *entry["values"]]))[:most]

    def table(self, most: int) -> list[list[str]]:
        """A column for the row and for each case. The first line is the heading."""
        entry, cases = self.entry, self.entry["cases"]
        lines = [
            ["", "this row", *(str(case["id"]) for case in cases)],
            ["label", "", *(str(case["label"]) if "chance" in entry else cell(case["label"]) for case in cases)],
            ["distance", "", *(figure(round(case["distance"], 9), 3) for case in cases)],
            ["share", "", *(f"{case['share']:.1%}" + " against" * (case["weight"] < 0) for case in cases)],
        ]
        for name in self.columns(most) if cases[0]["values"] else ():
            lines.append([name, *(cell(each["values"][name]) for each in [entry, *cases])])
        return lines

    def lines(self, width: int = 110) -> list[str]:
        table = self.table(10)
        for limit in range(24, 7, -1):
            lines = aligned([[shortened(row[0], 24), *(shortened(text, limit) for text in row[1:])] for row in table])
            if max(map(len, lines)) <= width:
                break
        hidden = len(self.entry["values"]) - (len(table) - 4)
        return lines + [f"and {counted(hidden, 'more column')}"] * (hidden > 0 and len(table) > 4)


class Explanations(list[dict[str, Any]]):
    """A dict for each row, as `geomml explain --json` gives them. `print` shows what the command shows."""

    def __str__(self) -> str:
        return "\n\n".join(
            "\n".join([*map(printable, filter(None, [told.title, told.warning, *told.sentences])), "", *told.lines()])
            for told in map(Wording, self)
        )


def cell(value: Any, digits: int = 7) -> str:
    return "missing" if value is None else figure(value, digits) if isinstance(value, float) else str(value)


def figure(value: float, digits: int) -> str:
    """To so many digits, but with all those before the point."""
    return f"{value:.0f}" if 10 ** (digits - 1) <= abs(value) < 1e15 else f"{value:.{digits}g}"


def percent(share: float) -> str:
    """Rounding never makes a doubt into a certainty."""
    return "over 99%" if 0.99 < share < 1 - 1e-9 else "under 1%" if 0 < share < 0.005 else f"{share:.0%}"


def _named(shares: dict[str, float]) -> str:
    return ", ".join(f"{name} ({share:.0%})" for name, share in list(shares.items())[:MOST_NAMED])
