"""The papers that a methods paragraph can cite."""

import re
from collections.abc import Sequence

CITATIONS = {
    "anders2010": "Anders S, Huber W (2010). Differential expression analysis for sequence count data. Genome Biology "
    "11:R106.",
    "benjamini1995": "Benjamini Y, Hochberg Y (1995). Controlling the false discovery rate: a practical and powerful "
    "approach to multiple testing. Journal of the Royal Statistical Society B 57:289-300.",
    "besag1991": "Besag J, Clifford P (1991). Sequential Monte Carlo p-values. Biometrika 78:301-304.",
    "chen2008": "Chen L, Xuan J, Wang C, et al. (2008). Knowledge-guided multi-scale independent component analysis "
    "for biomarker identification. BMC Bioinformatics 9:416.",
    "hyvarinen1999": "Hyvärinen A (1999). Fast and robust fixed-point algorithms for independent component analysis. "
    "IEEE Transactions on Neural Networks 10:626-634.",
    "kel2003": "Kel AE, Gößling E, Reuter I, et al. (2003). MATCH: a tool for searching transcription factor binding "
    "sites in DNA sequences. Nucleic Acids Research 31:3576-3579.",
    "storey2003": "Storey JD, Tibshirani R (2003). Statistical significance for genomewide studies. Proceedings of "
    "the National Academy of Sciences 100:9440-9445.",
    "storey2005": "Storey JD, Xiao W, Leek JT, et al. (2005). Significance analysis of time course microarray "
    "experiments. Proceedings of the National Academy of Sciences 102:12837-12842.",
    "zhang2005": "Zhang XW, Yap YL, Wei D, et al. (2005). Molecular diagnosis of human cancer type by gene expression "
    "profiles and independent component analysis. European Journal of Human Genetics 13:1303-1311.",
}


def number_citations(sentences: Sequence[str]) -> tuple[str, list[str]]:
    """A paragraph with [key] turned into [1], [2], ..., and the references in that order."""
    order: dict[str, int] = {}
    paragraph = re.sub(
        rf"\[({'|'.join(CITATIONS)})\]",
        lambda match: f"[{order.setdefault(match[1], len(order) + 1)}]",
        " ".join(filter(None, sentences)),
    )
    return paragraph, [CITATIONS[key] for key in order]
