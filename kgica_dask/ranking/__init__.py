"""Gene ranking by knowledge-guided multi-scale ICA (Chen et al. 2008)."""
