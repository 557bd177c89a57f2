"""One self-contained HTML page in roadgaze's look: it opens offline, and users' text stays text.

A template in `templates/` extends `page.html` and uses the macros of `parts.html`.
"""

import base64
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from numbers import Integral, Real
from pathlib import Path
from typing import Any
from urllib.parse import quote

import cv2
import jinja2
from markupsafe import Markup

from roadgaze import __version__
from roadgaze.core.arrays import Pixels
from roadgaze.core.frames import resize

_TEMPLATES = Path(__file__).parent / "templates"
_MISSING = "–"


@dataclass(frozen=True)
class Cell:
    """A table cell: a number or a text, with an interval, a link or a remark beneath it.

    `tone` is good, bad, warn or plain for a badge, or best for the best value of a column.
    `bar` draws a share from 0 to 1 beside the value, in the colour of `series`.
    """

    value: float | str | None
    digits: int = 2
    low: float | None = None
    high: float | None = None
    link: str | None = None
    tone: str | None = None
    remark: str | None = None
    bar: float | None = None
    series: int = 0


@dataclass(frozen=True)
class Interval:
    """A row of an interval plot. `series` picks the colour, and `points` are single values."""

    label: str
    value: float | None
    low: float | None = None
    high: float | None = None
    series: int = 0
    points: Sequence[float] = ()
    remark: str | None = None


def write_page(path: Path, template: str, context: Mapping[str, Any]) -> None:
    """Fill a template of `templates/` and write the page."""
    path.write_text(_environment().get_template(template).render(context), encoding="utf-8")


def picture_uri(rgb: Pixels, width_px: int | None = None, *, quality: int = 82) -> str:
    """An RGB picture, at most `width_px` wide, as the `src` of an inline image."""
    height, width = rgb.shape[:2]
    if width_px is not None and width > width_px:
        rgb = resize(rgb, (width_px, max(round(height * width_px / width), 1)))
    _, encoded = cv2.imencode(".jpg", rgb[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, quality])
    return "data:image/jpeg;base64," + base64.b64encode(encoded.tobytes()).decode()


def link_to(*parts: str) -> str:
    """A relative link to a file, whatever characters its folders' names hold."""
    return "/".join(quote(part, safe="") for part in parts)


def number(value: float | None, digits: int = 2) -> str:
    """A number as a page shows it: a true minus sign, no −0, and a dash when it is missing."""
    if not _known(value):
        return _MISSING
    return f"{value:z,.{digits}f}".replace("-", "−")


def clock(time_s: float, digits: int = 0) -> str:
    """Seconds as m:ss, or as h:mm:ss from an hour on."""
    minutes, seconds = divmod(round(abs(time_s), digits), 60)
    hours, minutes = divmod(int(minutes), 60)
    head = f"{hours}:{minutes:02d}" if hours else str(minutes)
    return f"{'−' if time_s < 0 else ''}{head}:{seconds:0{digits + 3 if digits else 2}.{digits}f}"


@dataclass(frozen=True)
class _Axis:
    ticks: Sequence[float]
    digits: int

    def percent(self, value: float) -> str:
        return f"{100 * (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0]):.2f}%"


def _axis(rows: Sequence[Interval], reference: float | None) -> _Axis:
    """Round ticks that span every value, interval and point of a plot."""
    spread = [reference, *(v for r in rows for v in (r.value, r.low, r.high, *r.points))]
    values = [value for value in spread if value is not None and _known(value)] or [0.0]
    low, high = min(values), max(values)
    rough = (high - low if high - low > 1e-9 else abs(high) or 1) / 3
    power = math.floor(math.log10(rough))
    step = next(size for size in (n * 10.0**power for n in (1, 2, 5, 10)) if size >= rough)
    first = math.floor(low / step + 1e-9)
    last = max(math.ceil(high / step - 1e-9), first + 1)
    digits = max(-math.floor(math.log10(step)), 0)
    return _Axis([index * step for index in range(first, last + 1)], digits)


def _known(value: object) -> bool:
    return isinstance(value, Real) and math.isfinite(value)


def _cell(value: Cell | float | str | None) -> Cell:
    return (
        value if isinstance(value, Cell) else Cell(value, 0 if isinstance(value, Integral) else 2)
    )


def _asset(name: str) -> Markup:
    return Markup((_TEMPLATES / name).read_text(encoding="utf-8"))


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_TEMPLATES),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"number": number, "clock": clock, "cell": _cell}
    environment.tests["known"] = _known
    environment.globals |= {"version": __version__, "asset": _asset, "axis": _axis, "Cell": Cell}
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    return environment
