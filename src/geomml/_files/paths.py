"""The files that a folder or a pattern stands for, and the columns that their folders' names hold."""

import glob
import os
from collections.abc import Iterable
from pathlib import Path
from urllib.parse import unquote


def expanded(names: Iterable[str]) -> list[str]:
    return [path for name in names for path in _files(name) or [name]]


def _files(name: str) -> list[str]:
    """Hidden files and markers such as _SUCCESS are not data."""
    if os.path.isdir(name):
        entries = sorted(e for e in os.listdir(name) if not e.startswith(".") and (e[0] != "_" or "=" in e))
        paths = [os.path.join(name, entry) for entry in entries]
    elif name == "-" or os.path.exists(name):
        return [name]
    else:
        paths = sorted(glob.glob(name, recursive=True))
    return list(dict.fromkeys(file for path in paths if os.path.exists(path) for file in _files(path)))


def partition(path: str) -> dict[str, str | None]:
    """The values in the folders just above a file, as Hive, Spark and Arrow name them: year=2024/site=north/."""
    found: dict[str, str | None] = {}
    for folder in reversed(Path(path).parent.parts):
        key, equals, value = folder.partition("=")
        if not (key and equals):
            break
        found = {unquote(key): None if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value)} | found
    return found


def versioned_table(path: str) -> Path | None:
    """The folder of the Delta, Hudi or Iceberg table that this file is part of, if any."""
    folder = Path(path).parents[len(partition(path))]
    folder = folder.parent if folder.name == "data" and any(folder.parent.glob("metadata/*.metadata.json")) else folder
    return (
        folder
        if any(any(folder.glob(mark)) for mark in ("_delta_log", ".hoodie", "metadata/*.metadata.json"))
        else None
    )
