"""Promoter scanning and motif enrichment (Chen et al. 2008, Eq. 6 and 7)."""
