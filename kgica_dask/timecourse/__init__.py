"""EDGE time-course analysis (Storey et al. 2005)."""
