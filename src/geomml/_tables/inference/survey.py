"""The first pass over a table: find its label, classes and column roles."""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from geomml._core.runtime.caching import cached_property
from geomml._files.cells import Batch, RawTable
from geomml._files.options import (
    CLASSES,
    FEW_CATEGORIES,
    MOST_INDICATORS,
    REGRESSION,
    UNLABELLED,
    NoColumns,
    ReadOptions,
    TableError,
    counted,
    option,
    quoted,
)
from geomml._files.values import (
    CATEGORICAL,
    CONSTANT,
    FREE_TEXT,
    IDENTIFIER,
    MISSING_TEXT,
    NESTED,
    NUMERIC,
    VECTOR,
    class_key,
    has_identifier_name,
)
from geomml._tables.inference import labels, roles
from geomml._tables.inference.assign import FEATURE_ROLES, Roles
from geomml._tables.inference.places import DEGREES, find_places
from geomml._tables.inference.profile import MOST_SPELLINGS, Profile, add_batch, add_spellings
from geomml._tables.inference.units import one_unit
from geomml._tables.schemas import Coder, Schema

_LABEL_SAMPLE = 10_000  # different labels from which the task is guessed


@dataclass(frozen=True)
class Survey:
    schema: Schema
    decimals: dict[int, str]
    classes: list[str]
    class_sizes: list[int]
    n_rows: int  # with or without a label
    group: str | None
    time: str | None
    ranges: list[tuple[float, float]]  # of the numeric columns

    @cached_property
    def positions(self) -> dict[str, int]:
        return {name: i for i, name in enumerate(self.schema.columns)}

    @cached_property
    def class_coder(self) -> Coder:
        return self.schema.coder(self.classes)


class Surveyor:
    """With no task in the options, it is guessed."""

    uses_ids = True  # whether, in a table that has an outcome, an id that repeats is a category

    def __init__(self, table: RawTable, options: ReadOptions) -> None:
        self.table, self.options, self.task = table, options, options.task
        self.label, self.group, self.identifier, self.time = (
            None
            if (wanted := getattr(options, flag)) is None
            else labels.find_column(table.names, wanted, option(flag))
            for flag in ("label", "group", "id", "time")
        )
        self.chosen = self._chosen_roles()
        self.marks = {mark.strip().lower() for mark in options.missing}
        if self.label is None and self.task != UNLABELLED:
            first = next(table.batches(set()), None)
            if first is None:
                raise TableError(f"{table.name} has no data rows.")
            self.label = labels.guess_label(table, first, {*self.chosen, self.time})
        used = [i for i, role in self.chosen.items() if role != "ignored"]
        for position in [*used, self.label, self.time]:
            if position is not None and table.declared.get(position) in (NESTED, VECTOR):
                raise TableError(f"Column {quoted(table.names[position])} holds nested values, so it can have no role.")

    def text_columns(self) -> set[int]:
        """The columns in which 007 must stay 007."""
        named = {i for i, name in enumerate(self.table.names) if has_identifier_name(name)}
        chosen = {i for i, role in self.chosen.items() if role != NUMERIC}
        return named | chosen | ({self.label} if self.label is not None and self.task != REGRESSION else set())

    def survey(self, batches: Iterable[Batch], advance: Callable[[int], None] = lambda _: None) -> Survey:
        table, n_rows = self.table, 0
        kept = (i for i in range(len(table.names)) if self.chosen.get(i) != "ignored")
        profiles = {i: Profile() for i in kept if i != self.label or self.task != CLASSES}
        categorical = [i for i in profiles if self.chosen.get(i, table.declared.get(i)) == CATEGORICAL]
        spellings: Counter[str] = Counter()
        for batch in batches:
            if n_rows == 0:
                self._check_wide_text(batch, list(profiles))
            wordy = add_batch(profiles, batch, self.marks)
            add_spellings(profiles, batch, sorted({*categorical, *wordy}))
            if self.label is not None and self.task != REGRESSION:
                self._add_labels(spellings, batch, self.label)
            n_rows += len(batch)
            advance(n_rows)
        if n_rows == 0:
            raise TableError(f"{table.name} has no data rows.")
        self._held = batches if isinstance(batches, list) else None
        # A column with words in some batches and only numbers in others needs its spellings from all.
        self._count_spellings(
            {i: p for i, p in profiles.items() if p.spellings and (p.words or p.long)}, MOST_SPELLINGS
        )
        if self.task is None:
            self._guess_task(spellings)
        return self._conclude(profiles, spellings, n_rows)

    def _chosen_roles(self) -> dict[int, str]:
        options, names = self.options, self.table.names
        chosen: dict[int, str] = {}
        for flag, role in (FEATURE_ROLES | {"ignore": "ignored"}).items():
            for part in labels.named_columns(getattr(options, flag), names):
                entries = [i for i, name in enumerate(names) if name.startswith(f"{part}[") and part not in names]
                for position in entries or [labels.find_column(names, part, option(flag))]:
                    if chosen.setdefault(position, role) != role:
                        raise TableError(f"Column {quoted(names[position])} was given two roles. Keep one of them.")
        if self.identifier is not None and chosen.get(self.identifier) != "ignored":
            chosen[self.identifier] = IDENTIFIER
        if self.group not in (None, self.time):
            chosen.setdefault(self.group, "group")  # type: ignore[arg-type]
        if self.label is not None and (chosen.pop(self.label, CATEGORICAL) != CATEGORICAL or self.label == self.time):
            raise TableError(f"Column {quoted(names[self.label])} is the label, so it can have no other role.")
        return chosen

    def _check_wide_text(self, batch: Batch, positions: list[int]) -> None:
        """Refuse far too many columns of categories without a look at every one."""
        texts = [position for position in positions if batch.columns[position].text is not None]
        first = {position: Profile() for position in texts[: MOST_INDICATORS // 2 + 500]}
        if len(texts) > len(first):
            add_spellings(first, batch, add_batch(first, batch, self.marks))
            sizes = {i: len(p.spellings or ()) for i, p in first.items() if p.words == p.rows and not p.dates}
            roles.check_categories(
                {self.table.names[i]: size for i, size in sizes.items() if 2 <= size <= min(20, len(batch) / 2)}
            )

    def _add_labels(self, spellings: Counter[str], batch: Batch, label: int) -> None:
        counts = batch.columns[label].as_text().alias("").drop_nulls().value_counts(name="n")
        if self.task is None and len(spellings) + len(counts) > _LABEL_SAMPLE:
            sample = dict(counts.head(_LABEL_SAMPLE).rows())
            if not all(map(str.isdigit, sample)) or max(sample.values()) == 1:
                self._guess_task(spellings + Counter(sample))
        if self.task != REGRESSION and len(counts) <= labels.MOST_CLASSES:
            spellings.update(dict(counts.rows()))
        if self.task != REGRESSION and max(len(spellings), len(counts)) > labels.MOST_CLASSES:
            raise TableError(
                f"{quoted(self.table.names[label])} has over {labels.MOST_CLASSES:,} classes. Check {option('label')}."
            )

    def _guess_task(self, spellings: Counter[str]) -> None:
        assert self.label is not None
        is_declared = self.table.declared.get(self.label) == CATEGORICAL
        are_amounts = labels.is_measurement(spellings, self.marks) or (len(spellings) > 20 and one_unit([*spellings]))
        self.task = REGRESSION if are_amounts and not is_declared else CLASSES
        if self.task == REGRESSION:
            self.table.notice(regression_notice(self.table.names[self.label]))

    def _batches_again(self) -> Iterable[Batch]:
        return self._held or self.table.batches(self.text_columns())

    def _count_spellings(self, profiles: dict[int, Profile], most: float) -> None:
        """Take another pass for those of these columns whose spellings are not all counted."""
        partial = [i for i, p in profiles.items() if p.spellings is None or p.spelled_rows < p.rows]
        for position in partial:
            profiles[position].spellings, profiles[position].spelled_rows = {}, 0
        for batch in self._batches_again() if partial else ():
            add_spellings(profiles, batch, partial, most)
            if all(profiles[position].spellings is None for position in partial):
                break

    def _settle_roles(self, found: Roles) -> None:
        """The last word on the roles, once each column has one."""
        self._count_spellings(found.of(CATEGORICAL), math.inf)

    def _conclude(self, profiles: dict[int, Profile], spellings: Counter[str], n_rows: int) -> Survey:
        table, names, options, label = self.table, self.table.names, self.options, self.label
        found = Roles(table, profiles, self.chosen, self.uses_ids and options.has_outcome)
        found.take_off_units(self._batches_again, self.marks, None if self.task == REGRESSION else label)
        for position in (i for i in range(len(names)) if i != label):
            found.assign(position, is_time=position == self.time)
        self._settle_roles(found)
        self._held, numeric = None, found.of(NUMERIC)
        writes_na = "NA" in table.missing_marks or any(profile.holds_na for profile in numeric.values())
        classes, target = {}, {}
        if label is not None and self.task == CLASSES:
            classes = labels.find_classes(spellings, label, table, self.marks, writes_na, options.keep_case)
        elif label is not None:
            if table.details["format"] == "LIBSVM" and table.declared[label] == CATEGORICAL:
                raise TableError(f"Rows of {table.name} have several labels, such as 1,2, but regression takes one.")
            target = {label: _checked_target(profiles[label], names[label])}
        decimals = roles.decimal_marks(table, numeric | target, options.decimal)
        for position, profile in (numeric | target).items():
            roles.report_strays(table, position, profile)
        texts = {names[i]: profile for i, profile in found.of(CATEGORICAL).items()}
        categorical = self._categories(texts, numeric, writes_na)
        set_aside = {names[i]: "time" if i == self.time else role for i, role in sorted(found.aside.items())}
        if not found.used:
            reasons = ", ".join(f"{quoted(name)}: {reason}" for name, reason in list(set_aside.items())[:8])
            raise NoColumns(
                f"{table.name} has no column to learn from beside the label ({reasons or 'it has one column'}). "
                f"Check {option('sep')}, or keep a column with {option('numeric')}, {option('categorical')} or "
                f"{option('text')}."
            )
        shown, sizes = [name for name, _ in classes.values()], [size for _, size in classes.values()]
        if label is not None and (
            unlabelled := n_rows - (sum(sizes) or profiles[label].numbers + profiles[label].bounded)
        ):
            table.notice(f"Left out {counted(unlabelled, 'row')} with no label.")
        decimal = "," if "," in decimals.values() else "."
        if table.details["format"] in ("text", "xlsx", "xls"):
            table.details["decimal mark"] = {",": "comma", ".": "point"}[decimal]
        constant = [position for position, reason in found.aside.items() if reason == CONSTANT]
        places = find_places(table, {names[i]: (profile, decimals[i]) for i, profile in numeric.items()}, options)
        schema = Schema(
            names,
            "" if label is None else names[label],
            [names[i] for i in numeric],
            categorical,
            set_aside,
            None
            if (identifier := found.identifier if self.identifier is None else self.identifier) is None
            else names[identifier],
            table.has_header,
            decimal,
            sorted(self.marks),
            options.keep_case,
            self.task or CLASSES,
            "str" if label is None else labels.label_type(shown, table.declared.get(label)) if classes else "float",
            spellings={name: sorted({*(texts[name].spellings or ())} - {*categorical[name]}) for name in texts},
            dates={names[i]: form for i, (form, _, _) in found.date_readings.items()},
            zones={names[i]: zone for i, (_, zone, _) in found.date_readings.items()},
            last_years={names[i]: year for i, (_, _, year) in found.date_readings.items()},
            places=places,
            bounds={name: ends for pair in places.values() for name, ends in zip(pair, DEGREES, strict=True)},
            wordy=[names[i] for i, profile in numeric.items() if profile.words],
            ordered=[name for name, profile in texts.items() if profile.head[0].order],
            text=[names[i] for i in found.of(FREE_TEXT)],
            units={names[i]: unit for i, unit in found.units.items()},
            optional=[names[i] for i in found.optional],
            with_gaps=[names[i] for i in found.used if profiles[i].present < n_rows],
            time=None if self.time is None else names[self.time],
            group=None if self.group is None else names[self.group],
            repeating_ids=[names[i] for i in found.repeating_ids if i in found.used],
            constants={names[i]: text for i in constant for text in profiles[i].head_values()[:1]},
        )
        group, time = (None if position is None else names[position] for position in (self.group, self.time))
        return Survey(schema, decimals, shown, sizes, n_rows, group, time, [(p.low, p.high) for p in numeric.values()])

    def _categories(
        self, profiles: dict[str, Profile], numeric: dict[int, Profile], writes_na: bool
    ) -> dict[str, list[str]]:
        table, categories = self.table, {}
        has_empty_cells = "" in table.missing_marks or any(profile.holds_empty for profile in numeric.values())
        positions = {name: position for position, name in enumerate(table.names)}
        for name, profile in profiles.items():
            marks = {""} if roles.is_literal(table, positions[name]) else MISSING_TEXT
            if marks is MISSING_TEXT and profile.holds_na and not writes_na and "na" not in self.marks:
                among_codes = all(re.fullmatch("[A-Z]{2}", text.strip() or "NA") for text in profile.spellings or ())
                if has_empty_cells or profile.holds_empty or among_codes:
                    marks = marks - {"na"}
                    table.notice(
                        f"'NA' in {quoted(name)} was read as a category. If it is a missing value, pass "
                        f"{option('missing', 'NA')}."
                    )
            merged = labels.merge_spellings(profile.spellings or {}, marks | self.marks, self.options.keep_case)
            categories[name] = [merged[key].most_common(1)[0][0] for key in sorted(merged, key=labels.natural_order)]
            if order := profile.head[0].order:  # It also lists the categories that no row has.
                keyed = {class_key(text, self.options.keep_case): text for text in (*order, *categories[name]) if text}
                categories[name] = list(keyed.values())
            labels.report_merges(merged, name, "category", table)
        roles.check_categories({name: len(each) for name, each in categories.items() if len(each) <= FEW_CATEGORIES})
        return categories


def regression_notice(name: str) -> str:
    way = option("task", CLASSES)
    return f"{quoted(name)} holds many different numbers, so the task is regression. {way} overrides that."


def _checked_target(profile: Profile, name: str) -> Profile:
    if profile.words - profile.bounded > profile.numbers or not profile.low < profile.high:
        found = "words" if profile.words else "fewer than 2 different values"
        raise TableError(f"Regression needs numbers in the label column {quoted(name)}, but it has {found}.")
    return profile
