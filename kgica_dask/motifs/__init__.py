"""What the top genes have in common: motifs in their promoters, and gene sets."""
