"""Ranking methods. Each file here declares one as `RANKER`, and needs no entry anywhere else."""
