"""What a gene list, or the top of a ranking, is enriched in: motifs or gene sets."""

from collections.abc import Mapping

import pandas as pd
import xarray as xr

from kgica_dask.analysis import Analysis
from kgica_dask.errors import InputError
from kgica_dask.keywords import keywords_of
from kgica_dask.motifs import pathways, tables
from kgica_dask.motifs.mode_motifs import motif_hit_table
from kgica_dask.motifs.set_table import SetTable
from kgica_dask.motifs.settings import EnrichRequest, GeneSetRequest, MotifRequest
from kgica_dask.motifs.sites import enrich_sites


@keywords_of(MotifRequest)
def enrich_motifs(request: MotifRequest) -> xr.Dataset:
    """Test each motif in the top genes of a ranking, or in a list, against random sets (Eq. 6 and 7).

    Returns
    -------
    xarray.Dataset
        `z`, `p_value` and `q_value` over (ranker, size, motif).

    Examples
    --------
    >>> scores = scan_motifs("promoters.fa", "motifs.jaspar")
    >>> enrich_motifs(known, scores, permutations=2000).attrs["summary"]["top_motifs"][0]
    'PLANTED'
    """
    return ANALYSIS.run(EnrichRequest(**vars(request)))


@keywords_of(GeneSetRequest)
def enrich_gene_sets(request: GeneSetRequest) -> xr.Dataset:
    """Test each gene set in the top genes of a ranking, in its shortlist or in a list, against matched random lists.

    The sets may also be a mapping from names to genes.

    Returns
    -------
    xarray.Dataset
        `p_value`, `q_value`, the shared `genes` and each set's `group` over (size, gene_set), the best set first.

    Examples
    --------
    >>> sets = {"module": known, "others": expression.index.difference(known)[:50]}
    >>> enrich_gene_sets(known[:10], sets, background=expression.index).attrs["summary"]["top_sets"]
    ['module']
    """
    asked = dict(vars(request))
    if isinstance(request.gene_sets, Mapping):
        # Provenance hashes a table many times faster than a dict of lists.
        asked["gene_sets"] = SetTable.read(request.gene_sets)
    return ANALYSIS.run(EnrichRequest(**asked))


def enrich(request: EnrichRequest) -> xr.Dataset:
    if (request.motifs is None) == (request.gene_sets is None):
        raise InputError("Give either --motifs or --gene-sets. For both, run twice with a folder for each.")
    if request.motifs is None:
        return pathways.enrich_pathways(_narrowed(request, GeneSetRequest, "--gene-sets"))
    return enrich_sites(_narrowed(request, MotifRequest, "--motifs"))


def _narrowed[Kind: (MotifRequest, GeneSetRequest)](request: EnrichRequest, kind: type[Kind], option: str) -> Kind:
    own = kind.keywords()
    for name, keyword in request.keywords().items():
        value = getattr(request, name)
        if name not in own and value is not None and (keyword.default is None or value != keyword.default):
            raise InputError(f"A test of {option} has no use for --{name.replace('_', '-')}. Leave it out.")
    return kind(**{name: getattr(request, name) for name in own})


def _files(result: xr.Dataset) -> dict[str, pd.DataFrame]:
    if "gene_set" in result.dims:
        return pathways.files(result)
    of_modes = {"mode_motifs.tsv": motif_hit_table(result)} if "motif_hit_mode" in result else {}
    return tables.files(result) | of_modes


def _headline(result: xr.Dataset) -> str:
    return pathways.headline(result) if "gene_set" in result.dims else tables.headline(result)


ANALYSIS = Analysis("enrich", EnrichRequest, enrich, _files, _headline)
