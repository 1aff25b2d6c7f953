"""Random promoters and matrices, with one motif planted in chosen genes."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from kgica_dask.numeric.random import stream

_LETTERS = np.frombuffer(b"ACGT", np.uint8)


@dataclass(frozen=True)
class SimulatedPromoters:
    sequences: dict[str, str]
    matrices: dict[str, NDArray[np.int64]]
    """Counts as (position, base)."""
    planted: str = "PLANTED"
    """The matrix whose sites were put into the targets."""

    def write(self, fasta: str | os.PathLike[str], jaspar: str | os.PathLike[str]) -> None:
        Path(fasta).write_text("".join(f">{gene}\n{letters}\n" for gene, letters in self.sequences.items()), "utf-8")
        lines = []
        for name, counts in self.matrices.items():
            lines.append(f">{name} {name}\n")
            lines += [f"{base} [ {' '.join(map(str, row))} ]\n" for base, row in zip("ACGT", counts.T, strict=True)]
        Path(jaspar).write_text("".join(lines), "utf-8")


def simulate_promoters(
    genes: Iterable[str], targets: Iterable[str] = (), *, length: int = 1000, n_motifs: int = 20, seed: int = 0
) -> SimulatedPromoters:
    """Promoters of 30 to 60% GC and matrices 6 to 15 wide. Each target gets two sites, on either strand."""
    rng, targets = stream(seed, "promoters"), set(targets)
    consensus = rng.integers(4, size=10)
    matrices = {SimulatedPromoters.planted: 1 + 96 * np.eye(4, dtype=np.int64)[consensus]}
    for number in range(1, n_motifs):
        matrices[f"DECOY{number}"] = rng.multinomial(100, rng.dirichlet([0.15] * 4, rng.integers(6, 16)))
    sequences = {}
    for gene in genes:
        gc = 0.3 + 0.3 * rng.beta(3, 3)
        bases = rng.choice(4, length, p=[(1 - gc) / 2, gc / 2, gc / 2, (1 - gc) / 2])
        for start in rng.integers(length - len(consensus), size=2 if gene in targets else 0):
            bases[start : start + len(consensus)] = consensus if rng.random() < 0.5 else 3 - consensus[::-1]
        sequences[gene] = _LETTERS[bases].tobytes().decode()
    return SimulatedPromoters(sequences, matrices)
