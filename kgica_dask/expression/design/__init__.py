"""The design of an experiment: what the samples are, what to adjust for, and what to compare."""
