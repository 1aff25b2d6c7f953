from unittest.mock import Mock

import pytest
from distributed.comm import CommClosedError

from kgica_dask.execution.workers import wait_for_a_worker


def client_that_answers(*answers):
    return Mock(cluster=None, nthreads=Mock(side_effect=answers))


def test_one_broken_connection_does_not_end_the_wait_for_a_worker():
    client = client_that_answers({}, CommClosedError("Broken pipe"), {"worker": 2})
    assert wait_for_a_worker(client, timeout=5) == {"worker": 2}


def test_a_scheduler_that_stays_out_of_reach_ends_the_wait():
    client = client_that_answers({}, CommClosedError("Broken pipe"), CommClosedError("Broken pipe"))
    with pytest.raises(CommClosedError):
        wait_for_a_worker(client, timeout=5)
