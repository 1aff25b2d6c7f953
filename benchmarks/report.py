"""What the report adds to a run, and its size."""

import shutil
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.timing import KGICA, data_folder, header, row, time_process
from kgica_dask import open_result
from kgica_dask.workflow.registry import find_analysis


def commands(data):
    yeast, human, tumours = data / "yeast", data / "human", data / "tumours"
    probes = ["--id-map", human / "GPL570_probe_to_symbol.tsv", "--probes", "keep"]
    donors = ["--time", "Timepoint", "--group", "Condition", "--individual", "Replicates"]
    return {
        "rank, GSE20986, every probe of a gene": [
            *("rank", human / "GSE20986_series_matrix.txt.gz", "--known", human / "e2f_141_probes.txt", *probes)
        ],
        "rank, yeast": ["rank", yeast / "spellman.tsv", "--known", yeast / "known104.txt"],
        "timecourse, T cells": [
            *("timecourse", human / "GSE197067_tcell_counts.tsv.gz"),
            *("--samples", human / "GSE197067_tcell_samples.tsv", *donors),
        ],
        "diagnose fit, prostate": [
            *("diagnose", "fit", tumours / "prostate.tsv.gz", "--labels", tumours / "prostate_labels.tsv")
        ],
    }


def render(folder):
    """Time all that a run does for its report, imports included, in a process that has the analysis loaded."""
    result = open_result(folder)
    find_analysis(result.attrs["analysis"])
    wall, cpu = time.perf_counter(), time.process_time()
    from kgica_dask.report.page import render_report

    size = Path(folder, "report.html").write_bytes(render_report(result).encode())
    print(time.perf_counter() - wall, time.process_time() - cpu, size / 1e6)


def slowest_search(page_file):
    """Milliseconds from typing into the largest table's search box to its new rows, in Chromium."""
    from playwright.sync_api import sync_playwright

    search = """(query) => {
        const box = (document.querySelector(".table:has(.details)") ?? document).querySelector("[type=search]");
        const start = performance.now();
        box.value = query;
        box.dispatchEvent(new Event("input", { bubbles: true }));
        document.body.offsetHeight;
        return performance.now() - start;
    }"""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=["--disable-gpu"])
        page = browser.new_context(offline=True).new_page()
        page.goto(page_file.as_uri())
        page.wait_for_function("() => [...document.querySelectorAll('output')].every((each) => each.textContent)")
        return float(max(page.evaluate(search, query) for query in ("a", "MYC", "BIRC5, STMN1, CDK1, PLK1, nosuch")))


def main():
    header("Report", "Run without it (s)", "Added (s)", "Added CPU (s)", "Size (MB)", "Search (ms)")
    for name, command in commands(data_folder()).items():
        with tempfile.TemporaryDirectory() as folder:
            run = time_process(*KGICA, *command, "--out", folder, "--no-report", "--quiet")
            renders = [time_process(sys.executable, "-m", "benchmarks.report", folder).value for _ in range(2)]
            best = min([*map(float, each.split())] for each in renders)
            row(name, run.seconds, *best, slowest_search(Path(folder, "report.html")))


if __name__ == "__main__":
    render(sys.argv[1]) if sys.argv[1:] else main()
