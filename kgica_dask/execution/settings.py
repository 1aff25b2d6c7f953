"""Where tasks run: the [cluster] table of a batch."""

from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

QUEUES = {"slurm": "SLURMCluster", "pbs": "PBSCluster", "sge": "SGECluster", "lsf": "LSFCluster"}
MOST_WORKERS = 10_000
Count = Annotated[int, Meta(ge=1, le=MOST_WORKERS)]

_JOB = {"workers", "min_workers", "memory", "cores"}
_APPLIES = {
    "threads": {"workers"},
    "processes": {"workers", "memory", "interface", "options"},
    "scheduler": {"address"},
    "gateway": {"workers", "min_workers", "address", "options"},
    **{kind: _JOB | {"queue", "account", "walltime", "interface", "options"} for kind in QUEUES},
}


class ClusterSettings(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    kind: Literal["threads", "processes", "scheduler", "slurm", "pbs", "sge", "lsf", "gateway"] = "threads"
    workers: Count | None = None
    """Threads, processes or jobs. With `min_workers` it is the most, and the cluster adapts to the load."""
    min_workers: Annotated[int, Meta(ge=0)] | None = None
    memory: Annotated[str, Meta(pattern=r"(?i)^\d+(\.\d+)? ?[kmgt]i?b?$")] | None = None
    """For each worker, as in "4GB"."""
    cores: Count | None = None
    """For each job. Its one worker runs that many threads."""
    address: str | None = None
    """Of a scheduler, its scheduler file, or a gateway."""
    queue: str | None = None
    account: str | None = None
    walltime: str | None = None
    interface: str | None = None
    """The network interface to listen on, as in "ib0". Default: loopback."""
    timeout: Annotated[float, Meta(gt=0)] = 600.0
    """Seconds to wait while there is no worker."""
    options: dict[str, Any] | None = None
    """Further keywords for Dask's cluster class."""

    def __post_init__(self) -> None:
        given = {name for name in self.__struct_fields__ if getattr(self, name) is not None}
        if unused := given - _APPLIES[self.kind] - {"kind", "timeout"}:
            raise ValueError(f"'{min(unused)}' does not apply to a cluster of kind '{self.kind}'")
        needed = "address" if self.kind == "scheduler" else "memory" if self.kind in QUEUES else "kind"
        if needed not in given:
            raise ValueError(f"A cluster of kind '{self.kind}' needs '{needed}'")
        if (self.min_workers or 0) > (self.workers or 1):
            raise ValueError("'min_workers' is above 'workers'")
