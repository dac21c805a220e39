"""The memory limits of Linux control groups, as containers, Slurm and systemd set them."""

from collections.abc import Iterator
from pathlib import Path, PurePosixPath

# Version 2 kills at `max`, and all but halts a process at `high`. The last is version 1's.
_LIMIT_FILES = ("memory.max", "memory.high", "memory.limit_in_bytes")
# What a group holds that the kernel cannot drop, as it can the cache of files.
_HELD = ("anon", "shmem", "total_rss", "total_shmem")


def headroom(own_use: int, process: Path = Path("/proc/self")) -> Iterator[int]:
    """The bytes left under each limit on this process, which itself uses `own_use`."""
    for folder in _folders(process):
        texts = (text for name in _LIMIT_FILES for text in _lines(folder / name))
        if limits := [int(text) for text in texts if text.isdecimal()]:
            counts = (line.split() for line in _lines(folder / "memory.stat"))
            held = sum(int(size) for name, size, *_ in counts if name in _HELD)
            yield max(min(limits) - max(held, own_use), 0)


def _folders(process: Path) -> Iterator[Path]:
    """The folders of the process's own group and of its ancestors, as far up as they are seen."""
    own = {}
    for line in _lines(process / "cgroup"):
        _, controllers, path = line.split(":", 2)
        if not controllers or "memory" in controllers.split(","):
            own["cgroup" if controllers else "cgroup2"] = PurePosixPath(path)
    for line in _lines(process / "mountinfo"):
        fields = line.split(" ")
        top, mount, kind, options = fields[3], fields[4], fields[-3], fields[-1].split(",")
        if kind in own and (kind == "cgroup2" or "memory" in options):
            # A container is often shown only its own branch of the tree.
            below = own[kind].relative_to(top) if own[kind].is_relative_to(top) else PurePosixPath()
            yield from (Path(mount, group) for group in (below, *below.parents))


def _lines(file: Path) -> list[str]:
    try:
        return [line for line in file.read_text("utf-8", "surrogateescape").split("\n") if line]
    except OSError:  # Not Linux, or not this version.
        return []
