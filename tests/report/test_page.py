import gzip
import json
import re
from base64 import b64decode
from html.parser import HTMLParser

import matplotlib
import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg

import kgica_dask
from kgica_dask.report import packing, plots
from kgica_dask.report.citations import CITATIONS
from kgica_dask.report.page import render_report, report_plots, write_report
from kgica_dask.report.plots.shared import thinned
from kgica_dask.simulate.expression import simulate_expression
from kgica_dask.simulate.timecourse import simulate_timecourse

EXPECTED_PLOTS = {
    "rank": "roc_curves random_pools auc_by_method roc_curves_on_test_list mode_profiles top_gene_heat_map "
    "candidate_network sample_pca auc_by_clusters chosen_clusters convergence",
    "screen": "top_gene_sets auc_by_set_size set_p_values",
    "enrich": "motif_logos motif_scores z_by_size mean_p_by_size promoter_map",
    "timecourse": "gene_curves timecourse_heat_map gene_p_values change_against_evidence",
    "diagnose": "diagnostic_patterns selection_frequency panel_heat_map confusion_matrix accuracy_by_size "
    "sample_margins permutation_null",
    "predict": "sample_margins diagnostic_patterns confusion_matrix cohort_departure panel_heat_map",
}


class Document(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.texts = [], []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, text):
        self.texts.append(text.strip())

    def named(self, wanted):
        return [attributes for tag, attributes in self.tags if tag == wanted]


def first_table(html):
    return json.loads(gzip.decompress(b64decode(re.search(r'application/gzip">(.*?)<', html)[1])))


@pytest.fixture(scope="module")
def pages(results):
    return {name: render_report(result) for name, result in results.items()}


@pytest.mark.parametrize("name", EXPECTED_PLOTS)
def test_page_is_complete_and_self_contained_and_names_stay_text(results, pages, name):
    document = Document(pages[name])
    assert [figure["id"] for figure in document.named("figure")] == EXPECTED_PLOTS[name].split()
    assert [script.get("type") for script in document.named("script")].count(None) == 1
    assert not document.named("img")
    assert any("<script>" in text for text in document.texts)
    links = [value for _, each in document.tags for key, value in each.items() if key.endswith(("href", "src"))]
    assert all(link.startswith(("#", "data:")) for link in links)
    text = " ".join(document.texts)
    assert f"using kgica_dask {kgica_dask.__version__} with seed 0" in text
    assert "<code>" not in text
    assert not re.search(r"\[[a-z]+\d{4}\]", text)
    assert results[name].attrs["versions"]["numpy"] in document.texts


@pytest.mark.parametrize("name", EXPECTED_PLOTS)
def test_plots_are_public_and_nothing_is_cut_off(results, name):
    for plot in report_plots(results[name]):
        figure = getattr(plots, plot.draw.__name__)(results[name])
        box, (width, height) = figure.get_tightbbox(FigureCanvasAgg(figure).get_renderer()), figure.get_size_inches()
        assert min(box.x0, box.y0, width - box.x1, height - box.y1) > -0.02, plot.draw.__name__


def test_table_holds_every_gene_in_order(results, pages):
    ranks, genes, *_ = first_table(pages["rank"].partition("All genes, best first")[2])
    assert genes == list(results["rank"].sortby("rank").gene.values)
    assert ranks == [str(rank) for rank in range(1, 601)]


def test_a_table_too_big_to_mail_is_cut_and_says_so(results, monkeypatch):
    monkeypatch.setattr(packing, "TABLE_BYTES", 1500)
    html = render_report(results["timecourse"])
    rows = len(first_table(html)[0])
    assert 0 < rows < 200
    assert f"the first {rows} rows only" in html


def test_answer_states_the_signal_and_the_lost_names(pages):
    text = " ".join(Document(pages["rank"]).texts)
    assert "The known genes share a signal beyond their expression level and variance (p = 0.01;" in text
    assert "1 of the 17 known names were not used: <b>lost" in text
    assert "2 repeats of 4-fold cross-validation" in text


def test_methods_say_how_counts_were_prepared():
    values, sheet = simulate_timecourse(800)
    result = kgica_dask.analyse_timecourse((2**values).round(), sheet, time="time", dimension=2, bootstraps=7)
    text = " ".join(Document(render_report(result)).texts)
    for words in ("transformed to log2(counts per million", "median of ratios [1]", "dimension 2)", "7 bootstrap"):
        assert words in text


def test_answer_warns_when_there_is_no_signal():
    noise = simulate_expression(400, 10, module_size=20, n_known=12, signal=0, seed=1)
    result = kgica_dask.rank_genes(noise.expression, noise.known, restarts=1, clusters=2, folds=3, permutations=99)
    assert "Too little evidence to tell" in render_report(result)


@pytest.mark.parametrize(
    ("options", "shown"),
    [
        ({"method": "variance"}, "roc_curves top_gene_heat_map sample_pca"),
        (
            {"method": "ica", "components": "auto"},
            "roc_curves mode_profiles top_gene_heat_map sample_pca component_stability convergence",
        ),
    ],
)
def test_a_single_method_shows_what_it_has(options, shown):
    simulated = simulate_expression(300, 8, n_modules=2, module_size=20, n_known=10)
    result = kgica_dask.rank_genes(simulated.expression, simulated.known, restarts=3, folds=3, repeats=1, **options)
    html = render_report(result)
    assert [figure["id"] for figure in Document(html).named("figure")] == shown.split()
    assert "no significance test" in html


def test_network_joins_candidates_to_their_most_correlated_known_genes(results):
    result = results["rank"]
    axes = plots.candidate_network(result, genes=1).axes[0]
    top = result.sortby("rank").isel(gene=slice(50))
    profiles, known = top.top_profile.values, top.known.values
    best = np.flatnonzero(~known)[0]
    nearest = top.gene.values[known][np.corrcoef(profiles)[best, known].argmax()]
    shown = {text.get_text() for text in axes.texts}
    assert {plots.profiles.label(name, 16) for name in (top.gene.values[best], nearest)} <= shown


def test_logo_letters_stack_to_the_information_content(results):
    result = results["enrich"].copy()
    frequency = np.full(result.frequency.shape, np.nan)
    frequency[:, :2] = [[1, 0, 0, 0], [0, 0.5, 0, 0.5]]
    letters = plots.motif_logos(result.assign(frequency=result.frequency.copy(data=frequency)), 1).axes[0].patches
    boxes = [letter.get_path().get_extents().extents for letter in letters]
    np.testing.assert_allclose(boxes, [[0, 0, 1, 2], [1, 0, 2, 0.5], [1, 0.5, 2, 1]], atol=0.04)


def test_thinning_keeps_every_outlier():
    x, y = np.random.default_rng(0).normal(size=(2, 50_000))
    x[7], y[7] = 9, -9
    kept = thinned(x, y)
    assert len(kept[0]) < 3000
    assert (9, -9) in zip(*kept, strict=True)


def test_figures_save_in_three_formats_and_leave_matplotlib_alone(results, tmp_path):
    before = dict(matplotlib.rcParams)
    figure = plots.gene_curves(results["timecourse"], ["<script>"])
    for kind, start in {"svg": b"<?xml", "pdf": b"%PDF", "png": b"\x89PNG"}.items():
        plots.save_figure(figure, tmp_path / f"curve.{kind}")
        assert (tmp_path / f"curve.{kind}").read_bytes().startswith(start)
    assert "&lt;script&gt;" in (tmp_path / "curve.svg").read_text()
    assert dict(matplotlib.rcParams) == before
    with pytest.raises(kgica_dask.InputError, match="no gene 'absent'"):
        plots.gene_curves(results["timecourse"], ["absent"])


def test_command_rebuilds_the_same_page_from_the_store(results, pages, kgica, tmp_path):
    kgica_dask.save_result(results["timecourse"], tmp_path, report=False)
    kgica("report", tmp_path, "--figures", "svg,pdf")
    assert (tmp_path / "report.html").read_text("utf-8") == pages["timecourse"]
    names = {f"{name}.{kind}" for name in EXPECTED_PLOTS["timecourse"].split() for kind in ("svg", "pdf")}
    assert {path.name for path in (tmp_path / "figures").iterdir()} == names


@pytest.mark.parametrize(("figures", "message"), [((), "results.zarr"), (["gif"], "svg, pdf, png")])
def test_a_wrong_folder_or_format_is_named(tmp_path, figures, message):
    with pytest.raises(kgica_dask.InputError, match=message):
        write_report(tmp_path, figures)
    assert not list(tmp_path.iterdir())


def test_nothing_is_written_into_a_store(results, tmp_path):
    kgica_dask.save_result(results["predict"], tmp_path, report=False)
    write_report(f"{tmp_path}/results.zarr/")
    assert list(tmp_path.rglob("report.html")) == [tmp_path / "report.html"]


def test_a_page_names_its_files_but_not_their_folders_and_its_methods_are_true(tmp_path):
    folder = tmp_path / "secret project"
    folder.mkdir()
    planted = simulate_expression(300, 10, n_modules=1, module_size=30, n_known=12)
    matrix = planted.expression.to_pandas()
    matrix.iloc[::2, 0] = np.nan
    matrix.to_csv(folder / "cohort.tsv", sep="\t")
    for name, genes in (("a.txt", planted.known[:6]), ("b.txt", planted.known[6:])):
        (folder / name).write_text("\n".join(genes))
    lists, symbols = [folder / "a.txt", folder / "b.txt"], {gene: f"S{gene}" for gene in matrix.index}
    html = render_report(kgica_dask.rank_genes(folder / "cohort.tsv", lists, id_map=symbols, method="correlation"))
    assert "<title>Gene ranking: a.txt, b.txt in cohort.tsv" in html
    packed = [gzip.decompress(b64decode(each)).decode() for each in re.findall(r'application/gzip">(.*?)<', html)]
    assert [text for text in (html, *packed) if "secret" in text or tmp_path.name in text] == []
    methods = html.partition("<h2>Methods</h2>")[2].partition("<dialog")[0]
    assert "strongest" not in methods
    assert "5.0%" in methods


def test_profiles_that_do_not_fit_are_left_out_with_a_word(results, monkeypatch):
    monkeypatch.setattr(packing, "PROFILE_BYTES", 2000)
    assert "It can draw 100 genes only" in render_report(results["rank"])


def test_thousands_of_samples_are_summarised():
    planted = simulate_expression(200, 3000, n_modules=1, module_size=30, n_known=12)
    kinds = np.array(["B", "T", "NK"], object)[np.arange(3000) % 3]
    cells = planted.expression.assign_coords(kind=("sample", kinds))
    cells.loc[planted.known] += kinds == "T"
    result = kgica_dask.rank_genes(cells, planted.known, restarts=1, clusters=1, repeats=1, permutations=19)
    assert list(result["shown_title"].values) == ["B (1,000)", "NK (1,000)", "T (1,000)"]
    gene = cells.sel(gene=planted.known[0])
    expected = gene.groupby("kind").mean() - gene.mean()
    np.testing.assert_allclose(result["profile"].sel(gene=planted.known[0]), expected, atol=0.02)
    assert len(render_report(result)) < 800_000


def test_every_citation_has_a_doi():
    assert [key for key, text in CITATIONS.items() if not re.search(r" doi:10\.\d{4}/\S+$", text)] == []
