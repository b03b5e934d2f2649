"""A file's bytes, whether it is plain, packed or arriving on a pipe."""

import bz2
import gzip
import io
import lzma
import re
import shutil
import signal
import sys
import tempfile
import weakref
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import chain
from pathlib import Path
from typing import IO, Any
from zipfile import BadZipFile, ZipFile, ZipInfo

from geomml._files.options import MOST_BYTES, TableError, listed

CHUNK_BYTES = 16 << 20
FORECAST_AFTER = 96 << 20  # bytes unpacked, from which an archive's whole size is foreseen
MOST_LAYERS = 3
_DAMAGE = (OSError, EOFError, zlib.error, lzma.LZMAError, BadZipFile, NotImplementedError, UnicodeError)
# What a library says of a valid file that it cannot unpack.
_UNSUPPORTED = {
    "too much memory for decoding": "zstd's long window",
    "compression method is not supported": "a rare method such as Deflate64",
}
_REFUSED = {
    rb"%PDF-": "a PDF, not a table. Export the table as CSV",
    rb"\x89PNG|\xff\xd8\xff": "a picture, not a table",
    rb"SQLite format": "a database. Export the table as CSV",
    rb"(?s:.{257})ustar(\0| +\0)|7z\xbc\xaf|Rar!\x1a": "a tar, 7z or rar archive. Unpack the table first",
}
_FORMATS = {
    rb"PAR1": "parquet",
    rb"\x93NUMPY": "npy",
    rb"ARROW1\0|FEA1\0|\xff\xff\xff\xff": "feather",
    rb"\xd0\xcf\x11\xe0": "xls",
    rb"PK\x03\x04|PK\x05\x06": "zip",
    rb"\x1f\x8b": "gzip",
    rb"BZh[1-9](1AY&SY|\x17rE8P)": "bzip2",
    rb"\xfd7zXZ": "xz",
    rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18": "zstd",
}


class _Streams(io.RawIOBase):
    """Compressed streams end to end. `bz2.open` and `lzma.open` stop without a word at padding or a damaged one."""

    def __init__(self, file: IO[bytes], new_decoder: Callable[[], Any]) -> None:
        self._file, self._new_decoder, self._decoder = file, new_decoder, new_decoder()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while True:
            if self._decoder.eof:
                rest = chain([self._decoder.unused_data], iter(partial(self._file.read, 1 << 16), b""))
                if not (packed := next(filter(None, (each.lstrip(b"\0") for each in rest)), b"")):
                    return 0
                self._decoder = self._new_decoder()
            elif (
                not (packed := self._file.read(1 << 16) if self._decoder.needs_input else b"")
                and self._decoder.needs_input
            ):
                raise EOFError("it ends early")
            if content := self._decoder.decompress(packed, len(buffer)):
                buffer[: len(content)] = content
                return len(content)


def _open_zstd(file: IO[bytes]) -> Any:
    import pyarrow

    return pyarrow.CompressedInputStream(file, "zstd")


def _open_zip(file: IO[bytes]) -> Any:
    archive = ZipFile(file)
    return archive.open(_members(archive)[0])


_UNPACKERS: dict[str, Callable[..., Any]] = {
    "gzip": gzip.open,
    "bzip2": lambda file: io.BufferedReader(_Streams(file, bz2.BZ2Decompressor)),
    "xz": lambda file: io.BufferedReader(_Streams(file, lzma.LZMADecompressor)),
    "zstd": _open_zstd,
    "zip": _open_zip,
}


class Source:
    """Can be read many times. `limited` applies the size limit for files that are held in memory."""

    def __init__(self, name: str, *, limited: bool) -> None:
        self.name = "standard input" if name == "-" else name
        self.limit = MOST_BYTES if limited else None
        self.path, self.chunk_bytes = Path(name), CHUNK_BYTES
        self._packing: str | None = None
        if hasattr(signal, "siginterrupt"):
            # Importing polars makes a wait on a pipe carry on through Ctrl-C. This puts back Python's own setting.
            signal.siginterrupt(signal.SIGINT, True)
        if name == "-":
            self._spool(iter(partial(sys.stdin.buffer.read, CHUNK_BYTES), b""))
        elif self.path.is_dir():
            raise TableError(f"{name} is a folder. Name a file in it.")
        elif not self.path.exists():
            raise TableError(f"There is no file {name}. Check the path.")
        elif not self.path.is_file():
            with self.path.open("rb") as pipe:
                self._spool(iter(partial(pipe.read, CHUNK_BYTES), b""))
        self.check_size(self.path.stat().st_size)
        for _ in range(MOST_LAYERS + 1):
            self.format = self._find_format()
            if self.format != "text" and self._packing:
                # Only text can be read without seeking.
                self._spool(self.chunks())
            if self.format == "zip" and self._is_workbook():
                self.format = "xlsx"
            if self.format not in _UNPACKERS:
                return
            self._packing = self.format
        raise TableError(f"{self.name} is an archive within archives. Unpack the table first.")

    def chunks(self, size: int | None = None) -> Iterator[bytes]:
        total, packing = 0, self._packing
        with self.path.open("rb") as file:
            if packing is None:
                yield from iter(lambda: file.read(size or self.chunk_bytes), b"")
                return
            packed_size = self.path.stat().st_size
            with self.refusing_damage(packing), _UNPACKERS[packing](file) as unpacked:
                while chunk := unpacked.read(size or self.chunk_bytes):
                    total += len(chunk)
                    self.check_size(total)
                    yield chunk
                    if total > FORECAST_AFTER and packing != "zip":
                        self.check_size(int(0.9 * total * packed_size / file.tell()), "is on course to unpack")

    def check_size(self, size: int, verb: str = "unpacks") -> None:
        if self.limit is not None and size > self.limit:
            raise TableError(
                f"{self.name} {verb} to more than the limit of {self.limit / 2**30:g} GB. "
                "Use a sample of its rows, or `geomml fit --stream`, which has no such limit."
            )

    def _find_format(self) -> str:
        start = next(self.chunks(512), b"")
        if not start:
            raise TableError(f"{self.name} is empty.")
        for magic, what in _REFUSED.items():
            if re.match(magic, start):
                raise TableError(f"{self.name} is {what}.")
        return next((kind for magic, kind in _FORMATS.items() if re.match(magic, start)), "text")

    def _is_workbook(self) -> bool:
        """Any other zip archive must hold one file."""
        with self.refusing_damage("workbook or zip"), ZipFile(self.path) as archive:
            members = _members(archive)
        self.check_size(sum(member.file_size for member in members))
        names = [member.filename for member in members]
        if any(name.startswith("xl/workbook.") for name in names):
            return True
        if "content.xml" in names:
            raise TableError(f"{self.name} is an OpenDocument file. Save it as .xlsx or CSV.")
        if len(members) != 1:
            raise TableError(
                f"{self.name} is a zip archive of {listed(names) or 'nothing'}, not of one table. Unpack it."
            )
        if members[0].flag_bits & 1:
            raise TableError(f"{self.name} is protected by a password. Unpack the table first.")
        return False

    @contextmanager
    def refusing_damage(self, kind: str, *errors: type[BaseException]) -> Iterator[None]:
        """Turn what a library raises on a damaged file of this kind into one message. `errors` are its own."""
        try:
            yield
        except BaseException as error:
            # A panic in compiled code is no Exception, and its class cannot be imported.
            is_damage = isinstance(error, (*_DAMAGE, *errors)) or type(error).__name__ == "PanicException"
            if isinstance(error, TableError) or not is_damage:
                raise
            cause = str(error).partition("\n")[0]
            if way := next((way for words, way in _UNSUPPORTED.items() if words in cause), None):
                raise TableError(f"{self.name} was packed with {way}, which cannot be read. Unpack it first.") from None
            raise TableError(f"{self.name} is a damaged {kind} file ({cause}). Fetch or save it again.") from None

    def _spool(self, chunks: Iterator[bytes]) -> None:
        folder = tempfile.mkdtemp(prefix="geomml-")
        weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        target = Path(folder, "input")
        try:
            with target.open("wb") as file:
                for chunk in chunks:
                    file.write(chunk)
                    self.check_size(file.tell())
        except OSError as error:
            raise TableError(
                f"{self.name} could not be copied to {Path(folder).parent} ({error.strerror}). "
                "Make room there, or set TMPDIR to another folder."
            ) from None
        self.path, self._packing = target, None


def _members(archive: ZipFile) -> list[ZipInfo]:
    """Without folders, and the hidden files that macOS adds."""
    return [m for m in archive.infolist() if not m.is_dir() and not re.search(r"(^|/)(\.[^/]|__MACOSX/)", m.filename)]
