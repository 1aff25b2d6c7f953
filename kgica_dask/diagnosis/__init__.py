"""Tumour diagnosis from a small gene panel (Zhang et al. 2005)."""
