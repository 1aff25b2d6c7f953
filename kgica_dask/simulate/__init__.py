"""Simulated data with planted signal, for the demo, tests and benchmarks."""
