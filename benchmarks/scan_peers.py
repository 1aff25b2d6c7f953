"""Timing a peer's motif scan.

lightmotif has no build for our Python, so it runs in another: this module reads a text and its tasks as JSON, and
prints lightmotif's seconds. It must not import kgica_dask.
"""

import json
import sys
from itertools import product

from benchmarks.timing import time_call


def fastest(ways, tasks, text):
    """Choose on a tenth of the text, and time on all of it."""

    def seconds(way, task, part):
        return time_call(lambda: way(part, *task)).cpu_seconds

    return seconds(*min(product(ways, tasks), key=lambda pair: seconds(*pair, text[: len(text) // 10])), text)


def time_lightmotif(text, tasks):
    import lightmotif

    def by_scores(text, weights, thresholds):
        striped, pairs = lightmotif.stripe(text), zip(pssms(weights), thresholds, strict=True)
        return sum(len(pssm.calculate(striped).threshold(at)) for pssm, at in pairs)

    def by_scanner(text, weights, thresholds):
        striped, pairs = lightmotif.stripe(text), zip(pssms(weights), thresholds, strict=True)
        return sum(len(list(lightmotif.scan(pssm, striped, threshold=at))) for pssm, at in pairs)

    def pssms(weights):
        return (lightmotif.ScoringMatrix(dict(zip("ACGT", each, strict=True))) for each in weights)

    return fastest([by_scores, by_scanner], tasks, text)


if __name__ == "__main__":
    print(time_lightmotif(*json.load(sys.stdin)))
