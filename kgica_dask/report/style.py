"""The look that all plots share, and how they are saved."""

import io
import threading
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import wraps
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, findfont, get_font
from matplotlib.lines import Line2D

from kgica_dask.storage.locations import Location, write_bytes

# Okabe and Ito's palette, whose colours stay apart under each kind of colour blindness.
BLUE, RED, GREEN, ORANGE, PINK, SKY = "#0072B2", "#D55E00", "#009E73", "#E69F00", "#CC79A7", "#56B4E9"
INK, GREY, PALE = "#1a1a1a", "#767676", "#c9ced3"
COLOURS = (BLUE, RED, GREEN, ORANGE, PINK, SKY, INK, GREY)
DIVERGING = "RdBu_r"
_MARKERS = "os^DvPX<>"
_DASHES = ("-", "--", "-.", ":")
DASHED: dict[str, Any] = {"color": INK, "linestyle": "--", "linewidth": 1}
"""A line to compare with."""

HALF, FULL = 4.6, 9.4
"""Figure widths in inches."""
FONT_SIZE = 9
LEGEND_ROW = 0.19

_STYLE: dict[Any, Any] = {
    "font.size": FONT_SIZE,
    "font.family": "sans-serif",
    "font.sans-serif": ["Arial", "Helvetica", "Liberation Sans", "DejaVu Sans"],
    "text.usetex": False,
    "axes.titlesize": FONT_SIZE,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "axes.axisbelow": True,
    # A fixed height spares matplotlib a search for things that the title could overlap.
    "axes.titley": 1.0,
    "axes.titlepad": 4,
    "lines.linewidth": 1.4,
    "lines.markersize": 4,
    "legend.frameon": False,
    # Text stays text, so that it can be searched and edited.
    "svg.fonttype": "none",
    "pdf.fonttype": 42,
    "svg.hashsalt": "kgica",
}
# Matplotlib's settings are global, and a batch may write reports from several threads.
_LOCK = threading.RLock()


@contextmanager
def _styled() -> Iterator[None]:
    with _LOCK, matplotlib.rc_context(_STYLE):
        yield


def plot[**P](draw: Callable[P, Figure]) -> Callable[P, Figure]:
    """Draw in the shared style, and leave the caller's matplotlib settings alone."""

    @wraps(draw)
    def wrapper(*args: P.args, **kwargs: P.kwargs) -> Figure:
        with _styled():
            return draw(*args, **kwargs)

    return wrapper


def figure_bytes(figure: Figure, kind: str) -> bytes:
    """The content of an "svg", "pdf" or "png" file."""
    content = io.BytesIO()
    undated = {"svg": dict.fromkeys(["Date", "Creator", "Format", "Type"]), "pdf": {"CreationDate": None}}
    with _styled(), warnings.catch_warnings():
        if kind == "svg":
            warnings.filterwarnings("ignore", "Glyph")  # The viewer's fonts draw the text, not ours.
        figure.savefig(content, format=kind, dpi=300, metadata=undated.get(kind))
    return content.getvalue()


def save_figure(figure: Figure, url: Location) -> None:
    """Save as SVG or PDF with editable text, or as PNG at 300 dots per inch, according to the name's ending."""
    write_bytes(url, figure_bytes(figure, str(url).rpartition(".")[2].lower()))


def series(number: int, **changes: Any) -> dict[str, Any]:
    """A series differs from the others in marker and dashes too, for print in grey."""
    return {
        "color": COLOURS[number % len(COLOURS)],
        "marker": _MARKERS[number % len(_MARKERS)],
        "linestyle": _DASHES[number % len(_DASHES)],
        **changes,
    }


def label(name: object, most: int = 24) -> str:
    """A user's text as a label: short, on one line, and never read as mathematics."""
    text = "".join(each if each.isprintable() else " " for each in str(name))
    if len(text) > most:
        # Long names often differ only at their ends.
        text = f"{text[: most // 2]}…{text[most // 2 + 1 - most :]}"
    return text.replace("$", r"\$")


def text_width(texts: Iterable[str]) -> float:
    """The widest of some labels, in inches."""
    font = get_font(findfont(FontProperties(size=FONT_SIZE)))
    font.set_size(FONT_SIZE, 72)
    points = (sum(font.load_glyph(font.get_char_index(ord(c))).linearHoriAdvance for c in text) for text in texts)
    return 1.05 * max(points, default=0) / 65536 / 72


def canvas(
    width: float,
    height: float,
    *,
    left: float = 0.62,
    right: float = 0.18,
    top: float = 0.12,
    bottom: float = 0.48,
    legend: Sequence[tuple[str, dict[str, Any]]] = (),
) -> Figure:
    """A figure whose plotting area is `height` inches high, with a legend of (label, line style) under it.

    Margins are given in inches, because matplotlib's layout engines double the time to draw.
    """
    columns = max(1, int((width - 0.3) / (text_width(text for text, _ in legend) + 0.55)))
    bottom += LEGEND_ROW * -(-len(legend) // columns) + 0.08 * bool(legend)
    total = height + top + bottom
    figure = Figure((width, total))
    figure.subplots_adjust(left / width, bottom / total, 1 - right / width, 1 - top / total)
    if legend:
        handles, labels = [Line2D([], [], **style) for _, style in legend], [text for text, _ in legend]
        figure.legend(handles, labels, loc="lower center", ncols=columns, columnspacing=1.2, borderaxespad=0)
    return figure


def chart(x: str, y: str, *, width: float = HALF, height: float = 2.5, **layout: Any) -> tuple[Figure, Axes]:
    """One pair of labelled axes."""
    figure = canvas(width, height, **layout)
    axes = figure.add_subplot(xlabel=x, ylabel=y)
    axes.locator_params(nbins=6, steps=[1, 2, 5, 10])
    return figure, axes


@plot
def trial_figure() -> Figure:
    """Drawing it loads the fonts."""
    return chart("x", "y", legend=[("line", DASHED)])[0]


def row_chart(x: str, names: Sequence[str], *, row: float = 0.2, **layout: Any) -> tuple[Figure, Axes]:
    """Axes with a named row at y = 0, 1, ... from the top."""
    figure, axes = chart(x, "", height=max(0.8, row * len(names)), left=text_width(names) + 0.22, **layout)
    axes.set_yticks([])
    axes.set_ylim(len(names) - 0.5, -0.5)
    name_rows(axes, names)
    return figure, axes


def name_rows(axes: Axes, names: Sequence[str], **style: Any) -> None:
    """Label y = 0, 1, ... with plain text, which draws several times faster than ticks."""
    shift = -0.06 / (axes.get_position().width * axes.figure.bbox.width / axes.figure.dpi)
    for number, name in enumerate(names):
        axes.text(shift, number, name, transform=axes.get_yaxis_transform(), ha="right", va="center", **style)
