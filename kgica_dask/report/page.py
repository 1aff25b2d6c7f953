"""One self-contained HTML page for a result."""

import hashlib
import os
import re
from base64 import b64encode
from collections.abc import Callable, Iterable
from functools import cache
from importlib import import_module
from importlib.resources import files

import jinja2
import xarray as xr
from markupsafe import Markup, escape

from kgica_dask.analysis import open_result
from kgica_dask.errors import InputError, listing
from kgica_dask.report.citations import number_citations
from kgica_dask.report.content import Page, Plot
from kgica_dask.report.packing import pack_details, pack_table
from kgica_dask.report.sources import folder_remover, record, subject
from kgica_dask.report.style import HALF, figure_bytes, trial_figure
from kgica_dask.storage.content import RESULTS
from kgica_dask.storage.folder import FIGURES, publish_report
from kgica_dask.storage.locations import Location, join
from kgica_dask.storage.record import required_record
from kgica_dask.storage.state import REPORT

_PAGE_ROWS = 15
_SCRIPTS = ("search", "export", "profile", "table", "page")
_FORMATS = ("svg", "pdf", "png")


def render_report(result: xr.Dataset) -> str:
    """The report of any analysis, as HTML that needs no other file and no network."""
    page = _page(result)
    clean = folder_remover(result.attrs)
    methods, references = number_citations(page.methods)
    return _template().render(
        clean=clean,
        prose=lambda text: _mark_options(clean(text)),
        page=page,
        methods=methods,
        references=references,
        notes=result.attrs.get("notes", []),
        subject=subject(result),
        record=record(result.attrs),
        draw=lambda plot: _draw(plot, result),
        pack_table=lambda table: pack_table(table, clean),
        pack_details=pack_details,
    )


def ready_renderer(analysis: str) -> Callable[[xr.Dataset], str]:
    """`render_report`, with all that its first call would wait for already loaded."""
    _page_maker(analysis)
    _template()
    figure_bytes(trial_figure(), "svg")
    xr.DataArray([0])  # The first one imports dask.array.
    return render_report


def write_report(folder: Location, figures: Iterable[str] = (), *, overwrite: bool = False) -> str:
    """Rebuild an output folder's report.html from its results.zarr.

    Parameters
    ----------
    folder : path or URL
        An output folder, or its results.zarr.
    figures : iterable of {"svg", "pdf", "png"}, optional
        Also save every plot under figures/ in these formats.
    overwrite : bool, default False
        Replace a report or figures of kgica's that were edited.

    Returns
    -------
    str
        Where the report is.

    Examples
    --------
    >>> save_result(rank_genes(expression, known, method="variance"), "plain", report=False)
    >>> write_report("plain")
    'plain/report.html'
    """
    kinds = [kind.strip().lower() for kind in ([figures] if isinstance(figures, str) else figures)]
    if unknown := [kind for kind in kinds if kind not in _FORMATS]:
        raise InputError(f"Figures cannot be saved as '{listing(unknown)}'. Choose from: {listing(_FORMATS)}.")
    # Given the store itself, write beside it and not into it.
    folder = re.sub(rf"(^|(?<=/)){re.escape(RESULTS)}/*$", "", os.fspath(folder)) or "."
    made_from = required_record(join(folder, RESULTS), "results")["sha256"]
    result = open_result(folder)
    drawn = {REPORT: render_report(result).encode()}
    for plot in report_plots(result) if kinds else ():
        figure = plot.draw(result)
        drawn |= {f"{FIGURES}/{plot.draw.__name__}.{kind}": figure_bytes(figure, kind) for kind in kinds}
    publish_report(folder, drawn, made_from, overwrite=overwrite)
    return join(folder, REPORT)


def report_plots(result: xr.Dataset) -> list[Plot]:
    """The plots that this result's report shows."""
    return [part for section in _page(result).sections for part in section.parts if isinstance(part, Plot)]


@cache
def _template() -> jinja2.Template:
    folder = files("kgica_dask.report") / "templates"
    source, style = ((folder / f"page.{kind}").read_text("utf-8") for kind in ("html", "css"))
    script = "\n".join(['"use strict";', *((folder / f"{name}.js").read_text("utf-8") for name in _SCRIPTS)])
    script_hash = b64encode(hashlib.sha256(script.encode()).digest()).decode()
    fixed = {"page_rows": _PAGE_ROWS, "style": Markup(style), "script": Markup(script), "script_hash": script_hash}
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    return environment.from_string(source, globals=fixed)


def _page(result: xr.Dataset) -> Page:
    return _page_maker(result.attrs["analysis"])(result)


def _page_maker(analysis: str) -> Callable[[xr.Dataset], Page]:
    make: Callable[[xr.Dataset], Page] = import_module(f"kgica_dask.report.pages.{analysis}").page
    return make


def _draw(plot: Plot, result: xr.Dataset) -> tuple[Markup, bool]:
    """Inline SVG, and whether it needs the page's whole width. Matplotlib escapes the text in it."""
    figure = plot.draw(result)
    svg = figure_bytes(figure, "svg").decode()
    # Every figure numbers its groups from one, and ids must be unique in a page.
    svg = re.sub(r'<g id="[^"]*"', "<g", svg[svg.index("<svg") :])
    return Markup(re.sub(r"\n\s*", " ", svg)), figure.get_figwidth() > HALF


def _mark_options(text: str) -> Markup:
    """Set command-line options as code, which also keeps a line from breaking after their dashes."""
    return Markup(re.sub(r"(?<= )--[a-z][a-z-]+", r"<code>\g<0></code>", str(escape(text))))
