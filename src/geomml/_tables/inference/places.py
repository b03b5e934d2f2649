"""Find the pairs of numeric columns that are a place's latitude and longitude."""

import re

from geomml._files.cells import RawTable
from geomml._files.number_text import parse_numbers
from geomml._files.options import ReadOptions, TableError, listed, option
from geomml._tables.inference.labels import find_column
from geomml._tables.inference.profile import Profile

DEGREES = [-90.0, 90.0], [-180.0, 360.0]
_LATITUDE = re.compile(r"(?i:latitude|(?<![a-z])lat)(?![a-z])|(?<=[a-z])Lat(?![a-z])")
_LONGITUDE = re.compile(r"(?i:longitude|(?<![a-z])(long?|lng))(?![a-z])|(?<=[a-z])(Long?|Lng)(?![a-z])")


def find_places(table: RawTable, numeric: dict[str, tuple[Profile, str]], options: ReadOptions) -> dict[str, list[str]]:
    """Return each place's name and its two columns. `numeric` has each column's profile and decimal mark."""
    names, flag = [*table.names, *table.places], option("places")
    chosen = [names[find_column(names, each, flag)] for each in options.places]
    chosen = [part for name in chosen for part in ([name] if name in table.names else [f"{name}[0]", f"{name}[1]"])]
    pairs = [chosen[start : start + 2] for start in range(0, len(chosen), 2)]
    if wrong := next((pair for pair in pairs if not _are_degrees(pair, numeric)), None):
        raise TableError(
            f"{flag} takes a latitude from -90 to 90 and then a longitude from -180 to 360, as numbers. "
            f"That does not hold for {listed(wrong)}."
        )
    latitudes, longitudes = (
        {word.sub("", name).strip("_-. "): name for name in numeric if word.search(name)}
        for word in (_LATITUDE, _LONGITUDE)
    )
    guesses = {stem: [name, longitudes[stem]] for stem, name in latitudes.items() if stem in longitudes}
    guesses |= {name: [f"{name}[0]", f"{name}[1]"] for name in sorted(table.places)}
    taken = {*chosen, *options.numeric}
    pairs += [pair for stem, pair in guesses.items() if not taken & {stem, *pair} and _are_degrees(pair, numeric)]
    places: dict[str, list[str]] = {}
    for pair in pairs:
        stem = next((stem for stem, each in guesses.items() if each == pair), "")
        wanted = [stem] * (len(pairs) > 1 or pair[0] == f"{stem}[0]") + ["location", "place", " and ".join(pair)]
        places[next(name for name in wanted if name and name not in (*places, *table.names))] = pair
    return places


def _are_degrees(pair: list[str], numeric: dict[str, tuple[Profile, str]]) -> bool:
    """Whether nine in ten values of two numeric columns are in range. The others will count as missing."""
    found = [numeric[name] for name in dict.fromkeys(pair) if name in numeric]
    columns = [parse_numbers(profile.head_values()[:2000])[mark] for profile, mark in found]
    shares = [
        ((low <= x) & (x <= high)).sum() / max(len(x), 1) for x, (low, high) in zip(columns, DEGREES, strict=False)
    ]
    return len(shares) == 2 and min(shares) >= 0.9
