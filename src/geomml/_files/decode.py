"""From bytes in any encoding to UTF-8 in whole lines that end in a line feed."""

import codecs
import re
from collections.abc import Iterator

from geomml._files.options import MOST_RECORD_BYTES, TableError, option, quoted
from geomml._files.source import Source

# A wider choice garbles files that are mostly numbers.
ENCODINGS = ("utf-8", "utf-8-sig", "cp1252", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
_TELLING = re.compile(rb"(?s)\A.{0,255}\0|[\x80-\xff]")  # UTF-16 starts with zeros, and ASCII has no high bytes


def find_encoding(source: Source, given: str | None) -> str:
    """The name of the encoding that was given, or else of the one that the first bytes beyond ASCII are in."""
    try:
        "".encode(given or "utf-8")
    except LookupError:
        raise TableError(f"{option('encoding')} {quoted(given)} is unknown. Try utf-8, utf-16 or cp1252.") from None
    chunks = _in_short_lines(source.chunks(1 << 18), source.name)
    if given is None and (chunk := next((each for each in chunks if not each.isascii() or 0 in each[:256]), None)):
        # charset-normalizer took valid UTF-8 with many symbols for other encodings. chardet did not.
        import chardet

        # Only the first bytes beyond ASCII are judged. Given more, chardet calls a file that changes its encoding
        # halfway cp1252, and one class silently becomes two.
        sample = (chunk + next(chunks, b""))[next(_TELLING.finditer(chunk)).start() // 4 * 4 :]
        given = chardet.detect(sample, max_bytes=256, include_encodings=ENCODINGS)["encoding"]
    return codecs.lookup(given or "utf-8").name.removesuffix("-sig")


def line_chunks(source: Source, encoding: str, size: int | None = None) -> Iterator[bytes]:
    rest: list[bytes] = []
    try:
        for number, chunk in enumerate(_in_short_lines(_as_utf8(source, encoding, size), source.name)):
            chunk = chunk if number else chunk.removeprefix(codecs.BOM_UTF8)
            # A final carriage return may be half of a line end.
            if end := max(chunk.rfind(b"\n"), chunk.rfind(b"\r", 0, -1)) + 1:
                lines, rest = b"".join([*rest, memoryview(chunk)[:end]]), []
                yield _tidied(lines)
            rest.append(chunk[end:])
    except UnicodeError as error:
        raise TableError(
            f"{source.name} is not text in {encoding} throughout ({getattr(error, 'reason', error)}). "
            f"Name its encoding with {option('encoding')}, or save the table as CSV in UTF-8."
        ) from None
    if last := b"".join(rest).rstrip(b"\x1a"):
        yield _tidied(last + b"\n")


def text_lines(source: Source, encoding: str) -> Iterator[str]:
    """Each line, stripped."""
    for chunk in line_chunks(source, encoding, 1 << 18):
        yield from map(str.strip, chunk.decode().split("\n")[:-1])


def _in_short_lines(chunks: Iterator[bytes], name: str) -> Iterator[bytes]:
    """Refuses a line that is too long before more of it is read. No chunk is longer than a line may be."""
    begun = 0
    for chunk in chunks:
        end = max(chunk.rfind(b"\n"), chunk.rfind(b"\r", max(chunk.rfind(b"\n"), 0))) + 1
        if begun + len(chunk) > MOST_RECORD_BYTES:
            first_end = min((at for mark in b"\n\r" if (at := chunk.find(mark)) >= 0), default=len(chunk))
            if begun + first_end > MOST_RECORD_BYTES:
                raise TableError(
                    f"{name} has a line of over {MOST_RECORD_BYTES >> 20} MB, which is the limit. Is it a table?"
                )
        begun = len(chunk) - end if end else begun + len(chunk)
        yield chunk


def _as_utf8(source: Source, encoding: str, size: int | None = None) -> Iterator[bytes]:
    decoder = codecs.getincrementaldecoder(encoding)()
    for chunk in source.chunks(size):
        unchanged = encoding in ("utf-8", "cp1252") and chunk.isascii() and not decoder.getstate()[0]
        yield chunk if unchanged else decoder.decode(chunk).encode()
    yield decoder.decode(b"", final=True).encode()


def _tidied(lines: bytes) -> bytes:
    return lines.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in lines else lines
