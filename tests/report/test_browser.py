"""Reports as a reader meets them, in headless Chromium."""

import io
import re
import shutil
import subprocess
from contextlib import contextmanager
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

import kgica_dask
from kgica_dask.report.page import render_report
from kgica_dask.simulate.expression import simulate_expression

pytestmark = pytest.mark.browser

PAGES = ["rank", "studies", "validated", "screen", "enrich", "pathways", "modes", "timecourse", "diagnose", "predict"]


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
    """A page's table of all genes, or else its first searchable one."""

    def __init__(self, page):
        genes = page.locator(".table:has(.details)")
        self.page, self.box = page, genes if genes.count() else page.locator(".table:has([type=search])").first

    def column(self, name):
        at = self.box.locator("th").all_text_contents().index(name)
        return self.box.locator(f"tbody td:nth-child({at + 1})").all_text_contents()

    def search(self, text):
        self.box.locator("[type=search]").fill(text)

    def press(self, name):
        self.box.locator(f"button:text-is('{name}')").click()

    def open(self, gene):
        self.search(gene)
        self.box.locator(".gene").first.click()
        return self.page.locator("dialog")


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


@pytest.mark.parametrize("name", PAGES)
def test_a_name_like_a_script_stays_text(opened, results, name):
    with opened(results[name]) as page:
        table = Table(page)
        table.search("<script>")
        assert any("<script>" in cell for cell in table.box.locator("td").all_text_contents())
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
        table = Table(page)
        assert f"of {result.sizes['gene']:,}" in table.box.locator("output").inner_text()
        assert result.sizes["gene"] > 40_000
        assert "only" not in table.box.locator(".caption").inner_text().partition("chance.")[2]
        check_ranking(page, result, "GAPDH")
        table.search("MYC")
        assert table.column("Gene")[0] == "MYC"
        table.search("BIRC5, STMN1, CDK1, PLK1, DKC1")
        assert {name for cell in table.column("Gene") for name in cell.split(" /// ")} >= {"BIRC5", "DKC1", "PLK1"}
        assert "GSM" not in "".join(table.open("CDK1").locator("svg text").all_text_contents())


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


@pytest.fixture(scope="module")
def named():
    """A ranking with the names that trip up searches and spreadsheets, and a contrast that its module follows."""
    rng = np.random.default_rng(0)
    special = ["SEPT2", "=1+1", "DKC1 /// SNORA56", "MYC", "1E5", "FLAT"]
    genes = [*(f"K{at}" for at in range(12)), *special, *(f"MYC{at}X" for at in range(400))]
    sheet = pd.DataFrame({"drug": ["off", "on"] * 6, "title": [f"Donor {at}" for at in range(12)]}, [*"ABCDEFGHIJKL"])
    matrix = pd.DataFrame(rng.normal(8, 0.3, (len(genes), 12)), genes, sheet.index)
    matrix.iloc[:15] -= 2 * (sheet["drug"] == "on")
    matrix.loc["FLAT"] = 5
    quick = {"restarts": 1, "max_clusters": 2, "repeats": 1, "permutations": 99}
    return matrix, kgica_dask.rank_genes(matrix, genes[:12], samples=sheet, contrast="drug:on,off", **quick)


def test_a_search_finds_joined_names_and_lists_the_rest(opened, named):
    with opened(named[1]) as page:
        table = Table(page)
        table.search("K1, sept2 DKC1;NOSUCH")
        assert set(table.column("Gene")) == {"K1", "SEPT2", "DKC1 /// SNORA56"}
        assert table.box.locator(".missing").inner_text() == "Not found: NOSUCH."
        table.press("Gene")
        table.press("Gene")
        table.search("MYC")
        assert table.column("Gene")[:2] == ["MYC", "MYC399X"]
        assert not table.box.locator(".missing").is_visible()


def test_spaces_stand_for_underscores(opened, results):
    names = np.array(["HALLMARK_E2F_TARGETS", "HALLMARK_MYC_TARGETS", "E2F"], object)
    with opened(results["screen"].assign_coords(gene_set=names)) as page:
        table = Table(page)
        table.search("E2F targets")
        assert table.column("Gene set") == ["HALLMARK_E2F_TARGETS"]


def test_the_shortlist_comes_first_and_its_genes_open(opened, named):
    matrix, result = named
    with opened(result) as page:
        first = page.locator(".table").first
        assert first.locator("h3").inner_text().startswith("The shortlist")
        assert {"Direction", "Log2 change"} <= set(first.locator("th").all_text_contents())
        first.locator(".gene:text-is('SEPT2')").click()
        dialog = page.locator("dialog")
        assert "It goes down (on against off)" in dialog.inner_text()
        points = dict(each.split(": ") for each in dialog.locator("circle title").all_text_contents())
        centred = matrix.loc["SEPT2"] - matrix.loc["SEPT2"].mean()
        assert [float(points[f"Donor {at}"]) for at in range(12)] == pytest.approx(list(centred), abs=0.02)
        page.keyboard.press("Escape")
        table = Table(page)
        assert "never varies" in table.open("FLAT").inner_text()
        page.keyboard.press("Escape")
        last = result["gene"].values[result["rank"].values == 400][0]
        assert "no more likeness" in table.open(last).inner_text()
        assert table.column("Most like")[0] == ""
        page.keyboard.press("Escape")
        assert page.locator("main section h2").all_text_contents()[-1] == "Methods"


def test_a_time_course_opens_with_curves_and_a_sign(opened):
    times = np.repeat([0, 1, 2, 4, 8], 2)
    matrix = pd.DataFrame(np.random.default_rng(0).normal(8, 0.2, (50, 10))).add_prefix("s").rename(index="g{}".format)
    matrix.loc["g0"] += times / 2
    matrix.loc["g1"] -= times / 2
    sheet = pd.DataFrame({"time": times}, matrix.columns)
    with opened(kgica_dask.analyse_timecourse(matrix, sheet, time="time", bootstraps=50)) as page:
        for gene, sign in (("g0", "up"), ("g1", "down")):
            dialog = Table(page).open(gene)
            assert f"log2 units: {sign}." in dialog.inner_text()
            assert (dialog.locator("circle").count(), dialog.locator("path").count()) == (10, 1)
            page.keyboard.press("Escape")


def test_a_table_is_saved_and_copied_whole_with_its_text_as_text(opened, named):
    import openpyxl

    with opened(named[1]) as page:
        table = Table(page)
        table.box.get_by_label("Hide known genes").check()
        with page.expect_download() as download:
            table.press("Save for Excel")
        head, *rows = openpyxl.load_workbook(io.BytesIO(download.value.path().read_bytes())).active.iter_rows()
        assert [cell.value for cell in head[:2]] == ["Rank", "Gene"]
        assert len(rows) == 406
        assert {(row[0].data_type, row[1].data_type) for row in rows} == {("n", "s")}
        assert {"SEPT2", "=1+1", "1E5"} <= {row[1].value for row in rows}

        keep = "(event) => (copied = ['plain', 'html'].map((kind) => event.clipboardData.getData(`text/${kind}`)))"
        page.evaluate(f"addEventListener('copy', {keep})")
        table.press("Copy")
        plain, html = page.evaluate("copied")
        assert len(plain.splitlines()) == 407
        assert "\t'=1+1\t" in plain
        assert re.search(r"<td [^>]*mso-number-format[^>]*>SEPT2<", html)


@pytest.mark.parametrize("name", PAGES)
def test_print_keeps_every_column_and_says_how_many_rows(opened, results, name):
    with opened(results[name]) as page:
        # A4 on its side, less the margins.
        page.set_viewport_size({"width": 1030, "height": 700})
        page.emulate_media(media="print")
        beyond = "(box) => box.firstElementChild.getBoundingClientRect().right > 1031"
        assert not page.evaluate(f"[...document.querySelectorAll('.scroll')].some({beyond})")
        last_heads = [head.split()[-1] for head in page.locator("th:last-child").all_text_contents()]
        pdf = page.pdf(prefer_css_page_size=True)
        text = subprocess.run(["pdftotext", "-", "-"], input=pdf, capture_output=True, check=True).stdout.decode()
        assert [head for head in last_heads if head not in text] == []
        assert len(re.findall(r"Rows 1 to \d+ of \d+|No rows", text)) == len(last_heads)
        page.emulate_media(media="screen")


def test_on_a_phone_figures_fit_and_whatever_scrolls_says_so(opened, results):
    with opened(results["rank"]) as page:
        page.set_viewport_size({"width": 360, "height": 740})
        figure = page.locator("#top_gene_heat_map")
        assert figure.locator("svg").bounding_box()["width"] <= 360
        figure.locator(".enlarge").click()
        figure.locator(".hint").wait_for()
        Table(page).box.locator(".hint").wait_for()


def test_a_motif_lists_all_the_genes_that_carry_it(opened, results):
    carriers = results["enrich"]["carriers"].sel(motif="PLANTED").item().split(", ")
    with opened(results["enrich"]) as page:
        cell = Table(page).box.locator("tr:has(td:text-is('PLANTED')) td:last-child")
        assert carriers[-1] not in cell.inner_text().split(", ")
        cell.locator("summary").click()
        assert cell.inner_text().endswith(", ".join(carriers[8:]))


def test_a_page_without_signal(opened):
    noise = simulate_expression(400, 10, module_size=20, n_known=12, signal=0, seed=1)
    result = kgica_dask.rank_genes(noise.expression, noise.known, restarts=1, clusters=2, permutations=99)
    with opened(result) as page:
        assert "The shortlist is empty" in page.inner_text("#answer")
        assert "may be chance" in Table(page).open(result.attrs["summary"]["top_candidates"][0]).inner_text()
        page.keyboard.press("Escape")
