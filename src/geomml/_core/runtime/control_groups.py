"""The memory that a container allows this process, which can be far below what the machine has."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

GROUPS, MOUNT = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def free_bytes() -> Iterator[int]:
    """Under each limit on memory. What can be evicted counts as free."""
    for folder, version in _groups():
        limit_file, counter = ("memory.max", "anon") if version == 2 else ("memory.limit_in_bytes", "total_rss")
        # A group may lie outside the mount, or have "max" for no limit.
        with suppress(OSError, ValueError, KeyError):
            usage = dict(line.split() for line in (folder / "memory.stat").read_text().splitlines())
            yield int((folder / limit_file).read_text()) - int(usage[counter])


def _groups() -> Iterator[tuple[Path, int]]:
    """The folder and version of this process's group, and of every enclosing one, whose limits bind too."""
    lines = GROUPS.read_text().splitlines() if GROUPS.is_file() else []
    for _, controllers, group in (line.split(":", 2) for line in lines):
        if not controllers or "memory" in controllers.split(","):
            for level in (Path(group.lstrip("/")), *Path(group.lstrip("/")).parents):
                yield (MOUNT / "memory" / level, 1) if controllers else (MOUNT / level, 2)
