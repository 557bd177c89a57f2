"""The largest inputs that roadgaze accepts: far above real use, and checked before any work."""

import gzip
import zipfile
import zlib
from pathlib import Path

from roadgaze.core.errors import InputError, reading

MAX_FRAME_PIXELS = 8192 * 8192
MAX_TABLE_BYTES = 4 << 30
MAX_TABLE_COLUMNS = 16_384
MAX_TABLE_CELLS = 500_000_000
MAX_SHEET_CELLS = 50_000_000
"""A sheet is held as a full rectangle, so one stray far cell counts all the cells before it."""
MAX_SETTINGS_BYTES = 4 << 20
MAX_DURATION_S = 7 * 24 * 3600
MAX_FPS = 10_000
MAX_ROUTE_M = 10_000_000
MAX_EXPANSION = 100
"""How many times its own size an archive may unpack to, once past `FREE_EXPANSION_BYTES`."""
FREE_EXPANSION_BYTES = 64 << 20


def check_frame_size(width_px: int, height_px: int, source: object) -> None:
    if width_px * height_px > MAX_FRAME_PIXELS:
        raise InputError(
            f"{source} is {width_px}×{height_px}, over the limit of "
            f"{MAX_FRAME_PIXELS // 10**6} megapixels a frame. Scale it down."
        )


def check_file_size(path: Path, most_bytes: int = MAX_TABLE_BYTES) -> None:
    with reading(path):
        size = path.stat().st_size
    if size > most_bytes:
        raise InputError(
            f"{path} is {size >> 20:,} MiB, over the limit of {most_bytes >> 20:,} MiB for a file "
            "of its kind."
        )


def check_table_shape(
    rows: int, columns: int, source: object, most_cells: int = MAX_TABLE_CELLS
) -> None:
    if columns > MAX_TABLE_COLUMNS or rows * columns > most_cells:
        raise InputError(
            f"{source} spans {rows:,} rows and {columns:,} columns, over the limit of "
            f"{most_cells:,} cells or {MAX_TABLE_COLUMNS:,} columns. Split it, or delete the rows "
            "and columns that are not needed."
        )


def check_zip(path: Path) -> None:
    """Refuse a zip archive, such as an xlsx file, that is damaged or unpacks to too much."""
    try:
        with reading(path), zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > _room_bytes(path):
                raise _overgrown(path)
            # Only unpacking shows that the listed sizes are true.
            if archive.testzip() is not None:
                raise zipfile.BadZipFile
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise InputError(
            f"{path} is damaged, has a password, or is not a {path.suffix} file."
        ) from error


def read_gzip(path: Path) -> bytes:
    """A gzip file's contents, unless it is damaged or unpacks to too much."""
    with reading(path):
        chunks, room = [], _room_bytes(path)
        try:
            with gzip.open(path) as file:
                while room >= 0 and (chunk := file.read(1 << 22)):
                    chunks.append(chunk)
                    room -= len(chunk)
        except (gzip.BadGzipFile, zlib.error, EOFError) as error:
            raise InputError(f"{path} is cut short, damaged, or not a gzip file.") from error
    if room < 0:
        raise _overgrown(path)
    return b"".join(chunks)


def _room_bytes(path: Path) -> int:
    return min(max(MAX_EXPANSION * path.stat().st_size, FREE_EXPANSION_BYTES), MAX_TABLE_BYTES)


def _overgrown(path: Path) -> InputError:
    return InputError(
        f"{path} unpacks to more than {_room_bytes(path) >> 20:,} MiB, the limit for an archive "
        f"of its size ({MAX_EXPANSION} times). If it is sound, unpack it or save it as CSV."
    )
