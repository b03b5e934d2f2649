"""Write a file whole or not at all."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import IO


@contextmanager
def atomic_write(path: str | os.PathLike[str]) -> Iterator[IO[bytes]]:
    """The file appears, or replaces the old one, only when the block ends without an error."""
    if Path(path).exists() and not Path(path).is_file():
        # Renaming over a device or a pipe would destroy it.
        with errors_naming(path), open(path, "wb") as file:
            yield file
        return
    target = Path(path).resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"There is no folder {target.parent} to write {target.name} in.")
    # The old file may be private, so its draft is the owner's alone until it takes the old permissions.
    draft, mode = target.with_name(f".geomml-{secrets.token_hex(6)}.part"), 0o600 if target.exists() else 0o666
    try:
        with errors_naming(path):
            with open(draft, "xb", opener=partial(os.open, mode=mode)) as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            # There may be no old file, and FAT and some network disks refuse to set permissions.
            with suppress(OSError):
                shutil.copymode(target, draft)
            draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def errors_naming(target: str | os.PathLike[str]) -> Iterator[None]:
    """Put this name in an error that names no file, as a full disk's does, or only a draft."""
    try:
        yield
    except OSError as error:
        if error.errno and (error.filename is None or str(error.filename).endswith(".part")):
            raise OSError(error.errno, error.strerror, os.fspath(target)) from None
        raise
