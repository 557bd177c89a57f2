"""Notice changed inputs without reading them."""

import hashlib
import os
from collections.abc import Iterator, Mapping
from dataclasses import fields, is_dataclass
from pathlib import Path


def fingerprint(*things: object, ignore: Path | None = None) -> str:
    """A short hash of settings, drive specs and paths, nested in any way.

    A path counts with the size and modification time of its file, or of every file in its folder
    that is not under `ignore`.
    """
    digest = hashlib.sha256()
    for part in _parts(things, ignore and ignore.resolve()):
        digest.update(repr(part).encode())
    return digest.hexdigest()[:16]


def _parts(thing: object, ignore: Path | None) -> Iterator[object]:
    if is_dataclass(thing):
        thing = {field.name: getattr(thing, field.name) for field in fields(thing)}
    if isinstance(thing, Mapping | set | frozenset):
        thing = sorted(thing.items() if isinstance(thing, Mapping) else thing)
    if isinstance(thing, list | tuple):
        yield len(thing)
        for item in thing:
            yield from _parts(item, ignore)
    elif isinstance(thing, Path):
        yield from _stamps(str(thing.resolve()), str(ignore))
    else:
        yield thing


def _stamps(path: str, ignore: str) -> Iterator[object]:
    files = [] if Path(path).is_dir() else [path]
    for folder, inner, names in os.walk(path):
        inner[:] = [name for name in inner if f"{folder}{os.sep}{name}" != ignore]
        files += [f"{folder}{os.sep}{name}" for name in names]
    for file in sorted(files):
        try:
            status = os.stat(file)  # noqa: PTH116  (a dataset may hold a million frames)
        except OSError:
            yield file
        else:
            yield file, status.st_size, status.st_mtime_ns
