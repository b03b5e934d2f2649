"""Give each column its role: the user's choice, or else a first guess and a second look."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field, replace

from geomml._files.cells import Batch, RawTable
from geomml._files.options import option, quoted
from geomml._files.values import (
    CATEGORICAL,
    DATE,
    DURATION,
    FREE_TEXT,
    IDENTIFIER,
    NUMERIC,
    ROW_INDEX,
    has_entity_name,
    has_identifier_name,
)
from geomml._tables.inference.kinds import date_reading, distinct_values, finer_role, repeats
from geomml._tables.inference.profile import Profile, add_batch
from geomml._tables.inference.roles import guess_role
from geomml._tables.inference.units import one_unit, without_units

FEATURE_ROLES = {"numeric": NUMERIC, "categorical": CATEGORICAL, "date": DATE, "text": FREE_TEXT}  # by flag


@dataclass
class Roles:
    """Columns go by position. `profiles` is changed in place, for a column whose unit is taken off."""

    table: RawTable
    profiles: dict[int, Profile]
    chosen: dict[int, str]
    uses_ids: bool  # whether an id that repeats is a category
    first_guess: dict[int, str] = field(default_factory=dict)
    used: dict[int, str] = field(default_factory=dict)
    aside: dict[int, str] = field(default_factory=dict)  # with the reason
    repeating_ids: list[int] = field(default_factory=list)
    date_readings: dict[int, tuple[str, str, int]] = field(default_factory=dict)
    units: dict[int, str] = field(default_factory=dict)

    def take_off_units(
        self, batches: Callable[[], Iterable[Batch]], marks: Collection[str], passed_over: object
    ) -> None:
        """Find the columns that are numbers once a unit is gone. That takes another pass, where there are any."""
        table, profiles = self.table, self.profiles
        units = {i: unit for i in profiles if i != passed_over and (unit := self._likely_unit(i))}
        bare = {i: Profile() for i in units}
        for batch in batches() if units else ():
            add_batch(bare, without_units(batch, units), marks)
        self.units = {i: units[i] for i, own in bare.items() if own.words <= 0.1 * own.present or i in self.chosen}
        for i, unit in self.units.items():
            if profiles[i].words and i not in self.chosen:
                what = "durations, in seconds" if unit == DURATION else f"numbers in {quoted(unit)}"
                table.notice(f"{quoted(table.names[i])} was read as {what}. {option('categorical')} keeps it as text.")
            guess = self.chosen.get(i) or guess_role(replace(table, notices=[]), i, profiles[i])
            self.first_guess[i], profiles[i] = FREE_TEXT if guess == IDENTIFIER else guess, bare[i]

    def assign(self, position: int, *, is_time: bool) -> None:
        table, profile, is_chosen = self.table, self.profiles.get(position) or Profile(), position in self.chosen
        role = NUMERIC if position in self.units else self.chosen.get(position) or guess_role(table, position, profile)
        self.first_guess.setdefault(position, "time" if is_time else role)
        if is_chosen:
            role = DATE if role == NUMERIC and profile.dates >= 0.8 * profile.present > 0 else role
        elif is_time and not profile.words and role in (IDENTIFIER, ROW_INDEX):
            role = NUMERIC
        else:
            role = finer_role(table, position, profile, role)
        is_whole = role == NUMERIC and profile.whole and not (is_chosen or is_time or position in self.units)
        is_named = has_identifier_name(name := table.names[position]) or has_entity_name(name, is_numbered=True)
        is_id = role in (IDENTIFIER, "group") or (is_whole and is_named)
        if is_id and self.uses_ids and name not in table.not_features and repeats(profile):
            role = CATEGORICAL
        if role == CATEGORICAL and (is_id or is_named):
            self.repeating_ids.append(position)
        if role == DATE and (reading := date_reading(table, position, profile, is_chosen=is_chosen)):
            self.date_readings[position] = reading
        is_used = position in self.date_readings if role == DATE else role in FEATURE_ROLES.values()
        (self.used if is_used else self.aside)[position] = role

    def of(self, role: str) -> dict[int, Profile]:
        return {position: self.profiles[position] for position, own in self.used.items() if own == role}

    def set_aside(self, position: int, reason: str) -> None:
        del self.used[position]
        self.aside[position] = reason

    @property
    def optional(self) -> list[int]:
        """Files made for a model of only numbers and categories have no need of these, and so may lack them."""
        plain = NUMERIC, CATEGORICAL
        return [i for i, role in self.used.items() if role not in plain or self.first_guess[i] not in plain]

    @property
    def identifier(self) -> int | None:
        """Titles and product codes may name the rows and be text to learn from as well."""
        names, unnamed = self.table.names, self.table.unnamed
        candidates = [i for i, role in self.first_guess.items() if role in (IDENTIFIER, ROW_INDEX)]
        return min(sorted(candidates), key=lambda i: (not has_identifier_name(names[i]), i in unnamed), default=None)

    def _likely_unit(self, position: int) -> str | None:
        role, declared, profile = self.chosen.get(position), self.table.declared.get(position), self.profiles[position]
        may_guess = not (role or has_identifier_name(self.table.names[position]))
        if role != NUMERIC and not (may_guess and declared not in (CATEGORICAL, DATE)):
            return None
        return DURATION if declared == DURATION else one_unit(distinct_values(profile)) if profile.words else None
