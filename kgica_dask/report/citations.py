"""The papers that a methods paragraph can cite."""

import re
from collections.abc import Sequence

CITATIONS = {
    "anders2010": "Anders S, Huber W (2010). Differential expression analysis for sequence count data. Genome Biology "
    "11:R106. doi:10.1186/gb-2010-11-10-r106",
    "benjamini1995": "Benjamini Y, Hochberg Y (1995). Controlling the false discovery rate: a practical and powerful "
    "approach to multiple testing. Journal of the Royal Statistical Society B 57:289-300. "
    "doi:10.1111/j.2517-6161.1995.tb02031.x",
    "besag1991": "Besag J, Clifford P (1991). Sequential Monte Carlo p-values. Biometrika 78:301-304. "
    "doi:10.1093/biomet/78.2.301",
    "bolstad2003": "Bolstad BM, Irizarry RA, Åstrand M, Speed TP (2003). A comparison of normalization methods for "
    "high density oligonucleotide array data based on variance and bias. Bioinformatics 19:185-193. "
    "doi:10.1093/bioinformatics/19.2.185",
    "chen2008": "Chen L, Xuan J, Wang C, et al. (2008). Knowledge-guided multi-scale independent component analysis "
    "for biomarker identification. BMC Bioinformatics 9:416. doi:10.1186/1471-2105-9-416",
    "geman2004": "Geman D, d'Avignon C, Naiman DQ, Winslow RL (2004). Classifying gene expression profiles from "
    "pairwise mRNA comparisons. Statistical Applications in Genetics and Molecular Biology 3:19. "
    "doi:10.2202/1544-6115.1071",
    "himberg2004": "Himberg J, Hyvärinen A, Esposito F (2004). Validating the independent components of neuroimaging "
    "time series via clustering and visualization. NeuroImage 22:1214-1222. doi:10.1016/j.neuroimage.2004.03.027",
    "hyvarinen1999": "Hyvärinen A (1999). Fast and robust fixed-point algorithms for independent component analysis. "
    "IEEE Transactions on Neural Networks 10:626-634. doi:10.1109/72.761722",
    "kel2003": "Kel AE, Gößling E, Reuter I, et al. (2003). MATCH: a tool for searching transcription factor binding "
    "sites in DNA sequences. Nucleic Acids Research 31:3576-3579. doi:10.1093/nar/gkg585",
    "law2014": "Law CW, Chen Y, Shi W, Smyth GK (2014). voom: precision weights unlock linear model analysis tools "
    "for RNA-seq read counts. Genome Biology 15:R29. doi:10.1186/gb-2014-15-2-r29",
    "simes1986": "Simes RJ (1986). An improved Bonferroni procedure for multiple tests of significance. Biometrika "
    "73:751-754. doi:10.1093/biomet/73.3.751",
    "smyth2004": "Smyth GK (2004). Linear models and empirical Bayes methods for assessing differential expression in "
    "microarray experiments. Statistical Applications in Genetics and Molecular Biology 3:3. "
    "doi:10.2202/1544-6115.1027",
    "storey2003": "Storey JD, Tibshirani R (2003). Statistical significance for genomewide studies. Proceedings of "
    "the National Academy of Sciences 100:9440-9445. doi:10.1073/pnas.1530509100",
    "storey2005": "Storey JD, Xiao W, Leek JT, et al. (2005). Significance analysis of time course microarray "
    "experiments. Proceedings of the National Academy of Sciences 102:12837-12842. doi:10.1073/pnas.0504609102",
    "troyanskaya2001": "Troyanskaya O, Cantor M, Sherlock G, et al. (2001). Missing value estimation methods for DNA "
    "microarrays. Bioinformatics 17:520-525. doi:10.1093/bioinformatics/17.6.520",
    "zhang2005": "Zhang XW, Yap YL, Wei D, et al. (2005). Molecular diagnosis of human cancer type by gene expression "
    "profiles and independent component analysis. European Journal of Human Genetics 13:1303-1311. "
    "doi:10.1038/sj.ejhg.5201495",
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
