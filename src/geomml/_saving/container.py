"""The model file's container: an npz archive of plain arrays and a JSON manifest. Nothing is pickled."""

import json
import math
import os
import zipfile
import zlib
from tokenize import TokenError
from typing import Any

import numpy as np

from geomml._core.runtime.atomic import atomic_write
from geomml._storage.records import VERSION

FORMAT = "geomml-model"
MOST_DEFLATION = 1032  # the deflate format cannot shrink anything further


class ModelFileError(ValueError):
    """A file cannot be opened as a model."""


def write_archive(path: str | os.PathLike[str], manifest: dict[str, Any], arrays: dict[str, np.ndarray]) -> None:
    text = json.dumps({"format": FORMAT, "version": VERSION, **manifest}, allow_nan=False)
    with atomic_write(path) as file:
        np.savez(file, manifest=np.frombuffer(text.encode(), np.uint8), **arrays)  # type: ignore[arg-type]


def looks_like_model(path: str | os.PathLike[str]) -> bool:
    """The manifest comes first, so its name shows even in a file that is cut short."""
    if not os.path.isfile(path):
        return False
    with open(path, "rb") as file:
        start = file.read(42)
    return start.startswith(b"PK\x03\x04") and start.endswith(b"manifest.npy")


def read_archive(path: str | os.PathLike[str]) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    if not os.path.isfile(path):
        raise FileNotFoundError(f"There is no model file {path}. Check the path.")
    if not (looks_like_model(path) or zipfile.is_zipfile(path)):
        raise _foreign(path)
    try:
        with zipfile.ZipFile(path) as archive:
            if "manifest.npy" not in archive.namelist():
                raise damaged(path) if looks_like_model(path) else _foreign(path)
            manifest = json.loads(_member(archive, "manifest.npy", path).tobytes())
            _check_version(manifest, path)
            return manifest, {name.removesuffix(".npy"): _member(archive, name, path) for name in archive.namelist()}
    except (ModelFileError, PermissionError):
        raise
    except (zipfile.BadZipFile, zlib.error, ValueError, EOFError, OSError, RuntimeError, SyntaxError, TokenError):
        raise damaged(path) from None


def damaged(path: str | os.PathLike[str]) -> ModelFileError:
    return ModelFileError(f"{path} is a damaged or truncated model file. Copy it again, or fit the model again.")


def newer(path: str | os.PathLike[str], sign: str) -> ModelFileError:
    return ModelFileError(f"{path} {sign}, from a newer geomml, which this one cannot read. Upgrade geomml.")


def _foreign(path: str | os.PathLike[str]) -> ModelFileError:
    return ModelFileError(f"{path} is not a geomml model file. Make one with `geomml fit` or geomml.save.")


def _check_version(manifest: Any, path: str | os.PathLike[str]) -> None:
    if not isinstance(manifest, dict) or manifest.get("format") != FORMAT:
        raise _foreign(path)
    version = manifest.get("version")
    if not isinstance(version, int) or version < 1:
        raise damaged(path)
    if version > VERSION:
        raise newer(path, f"has format version {version}")


def _member(archive: zipfile.ZipFile, name: str, path: str | os.PathLike[str]) -> np.ndarray:
    entry, formats = archive.getinfo(name), np.lib.format
    # The sizes that the archive states may be damaged too, but the file's own size is not.
    room = min(entry.file_size, os.path.getsize(path) * (MOST_DEFLATION if entry.compress_type else 1))
    with archive.open(name) as member:
        is_short = formats.read_magic(member) == (1, 0)
        shape, _, dtype = (formats.read_array_header_1_0 if is_short else formats.read_array_header_2_0)(member)
        if math.prod(max(abs(size), 1) for size in shape) * max(dtype.itemsize, 1) > (1 << 30 if 0 in shape else room):
            raise zipfile.BadZipFile(name)
        member.seek(0)
        array = np.lib.format.read_array(member, allow_pickle=False)
        # The checksum is tested only at a member's end.
        if member.read(1):
            raise zipfile.BadZipFile(name)
    return array
