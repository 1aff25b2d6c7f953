"""The variables of a motif store and of an enrichment result."""

from kgica_dask.storage.variables import Variables

_TEST = "ranker size motif"
_DECLARED = {
    "gene": ("gene", "The gene's id."),
    "symbol": ("gene", "The gene's name in the annotation, or else its id."),
    "motif": ("motif", "The matrix's id."),
    "name": ("motif", "The transcription factor."),
    "base": ("base", "The nucleotide."),
    "ranker": ("ranker", "The ranking method, or 'list' for a gene list."),
    "size": ("size", "The number of top genes in the set."),
    "score": ("gene motif", "The sum of (core + matrix similarity) / 2 over sites on both strands."),
    "gc": ("gene", "The share of G and C among the promoter's known bases."),
    "length": ("gene", "The promoter's known bases: A, C, G and T."),
    "span": ("gene", "The promoter's bases, with N."),
    "sequence": ("letter", "The promoters in a row: A, C, G and T as 0 to 3, and any other letter as 4."),
    "frequency": ("motif position base", "The matrix; NaN past its width."),
    "observed": (_TEST, "The sum of the set's scores (Eq. 6)."),
    "expected": (_TEST, "The mean of that sum over all random sets."),
    "z": (_TEST, "(observed - expected) / the standard deviation over all random sets; 0 where that is 0."),
    "p_value": (_TEST, "(b + 1) / (B + 1), where b of B random sets reach the observed sum (Eq. 7)."),
    "q_value": (_TEST, "Benjamini-Hochberg over the motifs of one method and size."),
    "n_carriers": ("motif", "Genes with a site, among those of the main method at the headline size."),
    "carriers": ("motif", "Their symbols, in the order of the ranking."),
    "chosen": ("motif", "Whether the motif counts in mean_p."),
    "mean_p": ("ranker size", "The mean p-value of the chosen motifs (Fig. 13 of the paper)."),
    "mapped": ("motif", "Whether the motif's sites are listed."),
    "top_gene": ("top", "The best genes of the main method, by symbol."),
    "top_id": ("top", "Their ids in the motif store."),
    "top_length": ("top", "Their promoters' lengths, with N."),
    "site_gene": ("site", "The site's gene, as an index along top."),
    "site_motif": ("site", "The site's motif, as an index along motif."),
    "site_start": ("site", "The site's most upstream base; -1 is the last base before the gene."),
    "site_width": ("site", "The site's bases."),
    "site_strand": ("site", "1 on the gene's strand, and -1 on the other."),
    "site_score": ("site", "(core + matrix similarity) / 2"),
}
VARIABLES = Variables(_DECLARED, coordinates=("symbol", "name"))
