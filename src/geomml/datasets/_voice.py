"""Find the Voice table, which has no open licence and so is never bundled."""

import hashlib
import http.client
import os
import urllib.request
from pathlib import Path

from geomml._core.runtime.atomic import atomic_write

URL = "https://raw.githubusercontent.com/primaryobjects/voice-gender/ae0e4b9f7453d311212654924829069ca0c64dd6/voice.csv"
SHA256 = "96303b30acb620724daea3f71cdf27d0ab5818342ab9825add0a7a4e0a898a22"
MOST_BYTES = 16 << 20
TIMEOUT_SECONDS = 15


def voice_file(data_dir: str | os.PathLike[str] | None) -> Path:
    if folder := data_dir or os.environ.get("GEOMML_DATA"):
        path = Path(folder).expanduser() / "voice.csv"
        if not path.is_file():
            raise FileNotFoundError(f"There is no voice.csv in {folder}. {_advice()}")
        return path
    path = _cache_folder() / "voice.csv"
    if not (path.is_file() and _is_intact(path.read_bytes())):
        content = _download()
        path.parent.mkdir(parents=True, exist_ok=True)
        with atomic_write(path) as file:
            file.write(content)
    return path


def _cache_folder() -> Path:
    base = os.environ.get("XDG_CACHE_HOME") or os.environ.get("LOCALAPPDATA") or Path.home() / ".cache"
    return Path(base, "geomml")


def _download() -> bytes:
    try:
        with urllib.request.urlopen(URL, timeout=TIMEOUT_SECONDS) as response:
            content = response.read(MOST_BYTES)
    except (OSError, http.client.HTTPException) as error:
        raise OSError(f"Voice could not be downloaded ({getattr(error, 'reason', error)}). {_advice()}") from None
    if not _is_intact(content):
        raise OSError(f"The download of Voice has the wrong SHA-256 hash, and was discarded. {_advice()}")
    return content


def _is_intact(content: bytes) -> bool:
    return hashlib.sha256(content).hexdigest() == SHA256


def _advice() -> str:
    return f"To get Voice, save {URL} in a folder, and name that folder in GEOMML_DATA or as the data directory."
