"""Several studies, or an index of them, as the source of a ranking."""

from collections import Counter
from functools import cached_property
from typing import Any

import numpy as np
import xarray as xr

from kgica_dask.compendium.arguments import placed
from kgica_dask.compendium.build import index_in_memory
from kgica_dask.compendium.catalogue import is_index, read_catalogue
from kgica_dask.compendium.entry import content_of, describe_study
from kgica_dask.compendium.index import Index, open_index
from kgica_dask.compendium.listing import Listed, list_studies
from kgica_dask.compendium.settings import StudySettings
from kgica_dask.errors import InputError, listing
from kgica_dask.execution.graph import Graph
from kgica_dask.expression.design.effects import combine_effects
from kgica_dask.expression.scale import DESCRIPTIONS
from kgica_dask.numeric.arrays import Doubles, Integers, Reals
from kgica_dask.storage.locations import absolute
from kgica_dask.storage.provenance import fingerprint, plain
from kgica_dask.wording import logger

log = logger(__name__)

TRAIT_STUDIES = 100
"""A gene's usual level and variance are known well enough from this many of the studies that measure it."""


class Compendium:
    """A Source."""

    def __init__(self, index: Index, graph: Graph, seed: int, traits: dict[str, Doubles]) -> None:
        """`traits` are any that random pools are to be matched on besides the index's own."""
        self.index, self.graph, self.seed = index, graph, seed
        self.data = index.merged.data
        self.groups = np.arange(len(index.genes))
        self.scorer = graph.share(index.merged)
        self.x = graph.share(self.data["joint_profile"].values)
        self.n_studies: Integers = np.zeros(len(index.genes), np.intp)
        freedom = np.zeros(len(index.genes), np.intp)
        for about, (genes, _) in zip(self.data.attrs["studies"], self._studies, strict=True):
            self.n_studies[genes] += 1
            freedom[genes] += min(about["freedom"], about["sizes"]["axis"])
        self.freedom: Integers = np.minimum(freedom, self.data.sizes["joint_axis"])
        self.traits: dict[str, Reals] = {
            "variance": self._usual_place("variance"),
            "expression level": self._usual_place("level"),
            **({"number of studies": self.n_studies.astype(np.float64)} if np.ptp(self.n_studies) else {}),
            **traits,
        }

    @cached_property
    def _studies(self) -> list[tuple[Any, slice]]:
        """Each study's genes and rows."""
        spans = map(slice, self.data["start"].values, self.data["stop"].values, strict=True)
        return [(self.data["row_gene"].values[span], span) for span in spans]

    def _usual_place(self, variable: str) -> Doubles:
        """Each gene's mean percentile in its studies, which needs no common scale."""
        total, count = np.zeros((2, len(self.groups)))
        for genes, span in self._studies:
            if count[genes].min() < TRAIT_STUDIES:
                order = np.argsort(self.data[variable].values[span], kind="stable")
                total[genes[order]] += (np.arange(len(genes)) + 0.5) / len(genes)
                count[genes] += 1
        return total / count

    @cached_property
    def contrast(self) -> str | None:
        """What a positive log fold change means."""
        labels = list(dict.fromkeys(about["contrast"] for about in self.data.attrs["studies"] if about["contrast"]))
        return None if not labels else labels[0] if len(labels) == 1 else f"each study's own, such as {labels[0]}"

    def steps(self) -> list[str]:
        """How the studies were prepared, for a methods text."""
        about = self.data.attrs["studies"]
        steps = [f"Each of {len(about):,} studies was prepared by itself, with no common normalisation."]
        for scale, n_studies in Counter(each["scale"] for each in about).most_common():
            steps.append(f"The values of {n_studies:,} were taken as {DESCRIPTIONS[scale]}.")
        if adjusted := [each["adjusted"] for each in about if each["adjusted"]]:
            terms = listing(dict.fromkeys(term for terms in adjusted for term in terms))
            steps.append(f"In {len(adjusted):,} of them, covariates ({terms}) were removed by a linear model.")
        if n_tested := sum(bool(each["contrast"]) for each in about):
            steps.append(
                f"In {n_tested:,} of them a contrast was tested by a moderated t test [smyth2004], and the log fold "
                "changes were combined with inverse-variance weights (a fixed-effect model)."
            )
        return steps

    def effects(self) -> xr.Dataset | None:
        """The contrasts of the studies that have one, combined."""
        from scipy.special import ndtr

        if self.contrast is None:
            return None
        effect = self.data["effect"].values
        each = (
            (genes, effect[span, 0], 2 * ndtr(-effect[span, 1].astype(np.float64))) for genes, span in self._studies
        )
        return combine_effects(each, len(self.groups))


def open_studies(request: Any, graph: Graph) -> Index:
    """The index that a request's `expression` names, or one that is made of its studies for this run."""
    source = request.expression
    if isinstance(source, list | tuple) and len(source) == 1:
        source = source[0]
    if not is_index(source):
        return index_in_memory(list_studies(source, request), graph, request.seed, request.id_map)
    records = read_catalogue(absolute(source)).studies
    asked = _asked_otherwise(request, records)
    if not asked:
        return open_index(source, id_map=request.id_map)
    options = listing(f"--{name.replace('_', '-')}" for name in asked)
    log.info("The index was built with another %s, so its studies are read again. Index them so to save time.", options)
    try:
        studies = [_listed_again(name, record, asked) for name, record in records.items()]
    except InputError as error:
        raise InputError(f"The index was built with another {options}. {error.args[0]}") from None
    return index_in_memory(studies, graph, request.seed, request.id_map)


def _asked_otherwise(request: Any, records: dict[str, Any]) -> dict[str, Any]:
    """The sheet and the studies' settings that the request gives, and that the index was not built with."""
    asked = {}
    for name, keyword in StudySettings.keywords().items():
        value = getattr(request, name)
        is_given = name != "seed" and value != keyword.default
        if is_given and any(record["settings"].get(name) != plain(value) for record in records.values()):
            asked[name] = value
    if request.samples is not None:
        sheet = content_of(fingerprint(request.samples))
        if any(content_of(record["inputs"].get("samples")) != sheet for record in records.values()):
            asked["samples"] = placed(request.samples)
    return asked


def _listed_again(name: str, record: dict[str, Any], asked: dict[str, Any]) -> Listed:
    """From the files that the index was built of, as long as they have not changed."""
    inputs = {
        role: [each["source"] for each in held] if isinstance(held, list) else held["source"]
        for role, held in record["inputs"].items()
        if role not in asked
    }
    settings = {key: value for key, value in (record["settings"] | asked).items() if key in StudySettings.keywords()}
    study = Listed(name, inputs, StudySettings.parse(settings))
    for role, now in describe_study(study)["inputs"].items():
        if content_of(now) != content_of(record["inputs"][role]):
            raise InputError(
                f"That needs the studies' own files, but those of {name} have moved, have changed or were never files. "
                "Give the option to `kgica index`, or in a column of its table of studies."
            )
    return Listed(name, inputs | ({"samples": asked["samples"]} if "samples" in asked else {}), study.settings)
