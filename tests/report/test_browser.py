"""Reports as a reader meets them, in headless Chromium."""

import shutil
from contextlib import contextmanager
from xml.etree import ElementTree

import pandas as pd
import pytest

import kgica_dask
from kgica_dask.report.page import render_report

pytestmark = pytest.mark.browser


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    path = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    assert path, "These tests need Chromium on PATH."
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture
def opened(browser, tmp_path):
    """Open a result's report, and check afterwards that it logged nothing, fetched nothing and fits a phone."""

    @contextmanager
    def open_report(result):
        path, faults = tmp_path / "report.html", []
        path.write_text(render_report(result), "utf-8")
        with browser.new_context(offline=True) as context:
            page = context.new_page()
            for event in ("console", "pageerror", "dialog"):
                page.on(event, lambda fault: faults.append(fault))
            page.on("request", lambda sent: sent.url == path.as_uri() or faults.append(sent.url))
            page.goto(path.as_uri())
            page.wait_for_function("() => [...document.querySelectorAll('output')].every((each) => each.textContent)")
            yield page
            page.set_viewport_size({"width": 360, "height": 740})
            assert page.evaluate("document.documentElement.scrollWidth") <= 360
        assert not faults
        assert path.stat().st_size < 5_000_000

    return open_report


class Table:
    """The first searchable table of a page."""

    def __init__(self, page):
        self.box = page.locator(".table:has([type=search])").first

    def column(self, name):
        at = self.box.locator("th").all_text_contents().index(name)
        return self.box.locator(f"tbody td:nth-child({at + 1})").all_text_contents()

    def search(self, text):
        self.box.locator("[type=search]").fill(text)

    def press(self, name):
        self.box.locator(f"button:text-is('{name}')").click()


def check_ranking(page, result, gene):
    table, best = Table(page), result.sortby("rank")
    names, total = list(best.symbol.values), len(best.gene)
    assert table.column("Gene") == names[:15]
    table.press("Next")
    assert table.column("Gene") == names[15:30]
    table.search(gene.lower())
    assert (table.column("Gene")[0], table.column("Rank")[0]) == (gene, str(names.index(gene) + 1))
    table.search("no-such-gene")
    assert table.column("Gene") == []
    table.search("")
    table.box.get_by_label("Hide known genes").check()
    assert table.column("Gene") == list(best.symbol.values[~best.known.values][:15])
    table.box.get_by_label("Hide known genes").uncheck()
    table.press("Rank")
    table.press("Rank")
    assert table.column("Rank") == [str(total - at) for at in range(15)]
    table.press("Score")
    assert float(table.column("Score")[0]) == pytest.approx(float(result.score.min()), rel=0.01)


@pytest.mark.parametrize("name", ["rank", "screen", "enrich", "timecourse", "diagnose", "predict"])
def test_a_name_like_a_script_stays_text(opened, results, name):
    with opened(results[name]) as page:
        table = Table(page)
        table.search("<script>")
        assert "<script>" in table.box.locator("td").all_text_contents()
        assert page.locator("img, script:not([type])").count() == 1


def test_search_sort_and_paging(opened, results):
    with opened(results["rank"]) as page:
        check_ranking(page, results["rank"], "<script>")
        table = Table(page)
        table.search("_hidden3, <script>41\n_hidden7")
        assert {"_hidden3", "<script>41", "_hidden7"} == set(table.column("Gene"))


def test_a_plot_saves_from_the_page(opened, results):
    with opened(results["rank"]) as page, page.expect_download() as download:
        page.locator("#roc_curves .save").click()
        assert download.value.suggested_filename == "roc_curves.svg"
        assert "consensus" in "".join(ElementTree.parse(download.value.path()).getroot().itertext())


def test_yeast(opened, data):
    yeast = data / "yeast"
    result = kgica_dask.rank_genes(
        yeast / "spellman.tsv", yeast / "known104.txt", test=yeast / "test705.txt", id_map=yeast / "orf_symbols.tsv"
    )
    with opened(result) as page:
        assert "share a signal" in page.inner_text("#answer")
        check_ranking(page, result, "ACT1")


def test_genome_wide(opened, data):
    human = data / "human"
    result = kgica_dask.rank_genes(
        human / "GSE20986_series_matrix.txt.gz",
        human / "e2f_141_probes.txt",
        id_map=human / "GPL570_probe_to_symbol.tsv",
        probes="keep",
        restarts=2,
    )
    with opened(result) as page:
        assert "of 54,675" in page.locator("output").first.inner_text()
        check_ranking(page, result, "GAPDH")


def test_prostate(opened, data):
    tumours = data / "tumours"
    result = kgica_dask.fit_diagnosis(tumours / "prostate.tsv.gz", tumours / "prostate_labels.tsv", permutations=100)
    with opened(result) as page:
        table = Table(page)
        table.search("37639")
        assert table.column("Gene") == ["37639_at"]
        table.search("")
        table.press("Noise")
        assert table.column("Noise") == [f"{noise:.2f}" for noise in pd.Series(result.noise).nsmallest(15)]
