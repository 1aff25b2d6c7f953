"""Which analyses of a batch run where.

Most are one task each, which reads, computes, writes and reports on a worker, so that many run at once. An analysis
that would leave the cluster idle that way runs from the client instead, and its own graph spreads over the workers.
"""

import secrets
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache

from dask.delayed import Delayed

from kgica_dask.execution.graph import ClusterError, Execution, Graph
from kgica_dask.storage import checkpoints
from kgica_dask.storage.batch_folder import RECORD, BatchRecord
from kgica_dask.storage.claim import Writer
from kgica_dask.storage.content import input_size
from kgica_dask.storage.locations import join
from kgica_dask.storage.lock import wait_until_free
from kgica_dask.storage.state import Status
from kgica_dask.wording import on_command_line, worded_for
from kgica_dask.workflow.blocks import Job
from kgica_dask.workflow.description import Batch
from kgica_dask.workflow.jobs import UNCHANGED, Outcome, blocked_by, checkpoints_of, failure, is_done, run_job

_FEW = 8
"""Reading and reporting for this many jobs in turn takes longer than one of them does on one thread."""
_TINY_BYTES = 2e6
"""With less input, reading and reporting take as long as computing, and spreading gains little."""
_LARGE_BYTES = 32e6
"""With more, a job that outweighs a thread's share of the batch would be the last to finish, by far."""
_HUGE_BYTES = 500e6
_LABEL = "Analyses"
_UNSEEN = Outcome(Status("waiting"))


@dataclass(frozen=True)
class _Order:
    """All that a worker needs to run a job."""

    job: Job
    writer: Writer
    checkpoints: str
    sizes: Mapping[str, int]
    """The inputs as the client sees them."""
    batch_record: str
    on_command_line: bool


class Schedule:
    """Runs jobs, each after those that it needs, and reports each start on the client and each end."""

    def __init__(
        self,
        batch: Batch,
        record: BatchRecord,
        execution: Execution,
        started: Callable[[Job], None],
        ended: Callable[[Job, Outcome], None],
    ) -> None:
        self.batch, self.record, self.execution = batch, record, execution
        self.started, self.ended = started, ended
        self.size_of = cache(input_size)
        self.outcomes: dict[str, Outcome] = {}
        self.pending: dict[str, Job] = {}
        self.spread: set[str] = set()
        self.groups: dict[str, list[Job]] = defaultdict(list)
        """Jobs on one data set, which share their checkpoints. The first computes them, and the others wait for it."""

    def run(self, jobs: Sequence[Job]) -> None:
        """The batch's other jobs are finished."""
        self.pending = {job.name: job for job in jobs}
        for job in jobs:
            if job.shares:
                self.groups[job.shares].append(job)
        self.spread = self._choose_spread(jobs)
        while self.pending:
            for job in list(self.pending.values()):
                if job.name in self.spread and self.pending.keys().isdisjoint(self._before(job)):
                    self._run_here(job)
            self._run_on_workers()

    def _before(self, job: Job) -> list[str]:
        first = [each.name for each in self.groups.get(job.shares, [])[:1] if each is not job]
        return [*job.needs, *first]

    def _size(self, job: Job) -> int:
        return sum(self._sizes(job).values())

    def _sizes(self, job: Job) -> dict[str, int]:
        return {url: size for url in job.files if (size := self.size_of(url)) is not None}

    def _memory(self, job: Job) -> float:
        """Roughly what it holds at its peak. An index that it needs has been built by now."""
        index = job.links.get("expression")
        index_bytes = self.size_of(join(self.batch.out, index)) if index else 0
        return 200e6 + 10 * self._size(job) + 2 * (index_bytes or 0)

    def _choose_spread(self, jobs: Sequence[Job]) -> set[str]:
        threads = Graph(self.execution).threads()
        depths: dict[str, int] = {}
        for job in jobs:
            depths[job.name] = 1 + max((depths.get(name, 0) for name in self._before(job)), default=0)
        abreast = Counter(depths.values())
        share = sum(map(self._size, jobs)) / threads

        def should_spread(job: Job) -> bool:
            size, others = self._size(job), abreast[depths[job.name]]
            is_among_few = others == 1 or (others < min(_FEW, threads / 2) and size > _TINY_BYTES)
            return job.kind == "index" or is_among_few or size > min(_HUGE_BYTES, max(_LARGE_BYTES, share))

        return {job.name for job in jobs if should_spread(job)}

    def _end(self, job: Job, outcome: Outcome) -> None:
        del self.pending[job.name]
        self.outcomes[job.name] = outcome
        self.ended(job, outcome)

    def _run_here(self, job: Job) -> None:
        writer = self.record.writer(job.name)
        if blocked := blocked_by(job, self.outcomes):
            self._end(job, blocked)
        elif is_done(job, writer):
            self._end(job, UNCHANGED)
        else:
            self.started(job)
            try:
                outcome = run_job(job, writer, replace(self.execution, checkpoints=checkpoints_of(self.batch, job)))
            except ClusterError as error:
                self._end(job, failure(str(error)))
                raise
            self._end(job, replace(outcome, notes=()))  # They have been logged.

    def _run_on_workers(self) -> None:
        graph, killed = Graph(self.execution), {}
        nodes = self._nodes(graph)

        def receive(name: str | None, outcome: Outcome | ChildProcessError) -> None:
            if name not in self.pending:
                return
            if isinstance(outcome, ChildProcessError):
                killed[name] = outcome
            elif outcome == _UNSEEN:
                self.spread.add(name)
            else:
                is_logged = self.batch.cluster.kind == "threads"
                self._end(self.pending[name], replace(outcome, notes=()) if is_logged else outcome)

        graph.stream(nodes, _LABEL, receive)
        # Dask also fails the jobs that waited for one that killed its workers. Those stay pending.
        for name, error in killed.items():
            if killed.keys().isdisjoint(self._before(self.pending[name])):
                self._end(self.pending[name], failure(str(error)))

    def _nodes(self, graph: Graph) -> dict[str, Delayed]:
        """A task for each job that waits for none on the client, in the order in which they should start."""
        nodes: dict[str, Delayed] = {}
        ranks: dict[str, tuple[int, int]] = {}
        token = secrets.token_hex(8)  # Dask would give an equal task the result of an earlier run.
        for job in self.pending.values():
            before = self._before(job)
            if job.name in self.spread or any(name in self.pending and name not in nodes for name in before):
                continue
            order = _Order(
                job,
                self.record.writer(job.name),
                checkpoints_of(self.batch, job),
                self._sizes(job),
                join(self.batch.out, RECORD),
                on_command_line(),
            )
            earlier = [nodes.get(name, self.outcomes.get(name, UNCHANGED)) for name in before]
            nodes[job.name] = graph.task(_analyse, order, before, earlier, token, memory=self._memory(job))
            ranks[job.name] = (any(name in nodes for name in before), -self._size(job))
        ordered = {name: nodes[name] for name in sorted(nodes, key=ranks.__getitem__)}
        for shares, group in self.groups.items():
            if not self.batch.checkpoints and all(job.name in nodes for job in group):
                ends = [nodes[job.name] for job in group]
                ordered[f"/{shares}"] = graph.task(_clear, checkpoints_of(self.batch, group[0]), ends)
        return ordered


def _analyse(order: _Order, names: list[str], earlier: list[Outcome], _token: str) -> Outcome:
    with worded_for(order.on_command_line):
        outcomes = dict(zip(names, earlier, strict=True))
        if _UNSEEN in earlier or not _sees(order):
            return _UNSEEN
        if blocked := blocked_by(order.job, outcomes):
            return blocked
        with suppress(OSError):  # Running the job will meet the fault, and report it.
            wait_until_free(order.job.out)  # A worker that is leaving may still be at this job.
        if is_done(order.job, order.writer):
            return UNCHANGED
        return run_job(order.job, order.writer, Execution(checkpoints=order.checkpoints))


def _sees(order: _Order) -> bool:
    """Text inputs need not be on a shared file system: the client can read them for the workers."""
    sees_inputs = all(input_size(url) == size for url, size in order.sizes.items())
    return sees_inputs and input_size(order.batch_record) is not None


def _clear(folder: str, outcomes: Iterable[Outcome]) -> None:
    if all(outcome.status.state == "finished" for outcome in outcomes):
        checkpoints.clear(folder)
