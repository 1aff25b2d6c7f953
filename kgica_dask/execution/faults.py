"""Faults of the machines, as opposed to faults of the input."""


class ClusterError(OSError):
    """The cluster failed or is unfit. The command exits with 1, and a rerun resumes."""
