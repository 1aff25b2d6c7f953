"""A run that needs more than three one-minute jobs, one after another. Prints its results as JSON."""

import json
import os
import time

import numpy as np

from kgica_dask.execution.clusters import connect
from kgica_dask.execution.graph import Execution, Graph
from kgica_dask.execution.settings import ClusterSettings

STEPS = 181  # Of a second each, so three jobs cannot hold them however late each retires.


def step(values, number):
    time.sleep(1)
    return {"value": values[number] ** 2, "job": int(os.environ["SLURM_JOB_ID"])}


if __name__ == "__main__":
    with connect(ClusterSettings(kind="slurm", workers=1, memory="2GB", walltime="00:01:00")):
        graph = Graph(Execution(checkpoints="checkpoints", timeout=200))
        values = graph.share(np.arange(STEPS))
        results = graph.compute([graph.task(step, values, number, save=True) for number in range(STEPS)], "Steps")
    print(json.dumps({name: [int(each[name]) for each in results] for name in ("value", "job")}))
