"""Tiles on two worker processes, with one of those or the run itself killed on the way."""

import os
import subprocess
import sys

import numpy as np
import psutil
import pytest
from tiled import QUICK, blobs, records, same, seen

import stochseg as ss

distributed = pytest.importorskip("distributed")

IMAGE, OPTIONS = seen(blobs((160, 160))), QUICK | {"tile": 32}
DOOMED = f"""
import sys, numpy, psutil, stochseg

def die(progress):
    if progress.stage.startswith("tiles") and progress.done:
        psutil.Process().kill()

stochseg.sample(numpy.load(sys.argv[1]), output=sys.argv[2], scheduler=sys.argv[3], callback=die, **{OPTIONS})
"""


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    return ss.sample(IMAGE, output=tmp_path_factory.mktemp("unbroken"), **OPTIONS)


@pytest.fixture(scope="module")
def client(unbroken):
    cluster = distributed.LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)
    with cluster, distributed.Client(cluster, set_as_default=False) as client:
        yield client


def assert_goes_on(before, result, unbroken):
    assert 0 < len(before) < 25 and before.items() < records(result.path).items()
    assert same(result.probability, unbroken.probability)
    for quantity in ("volume", "count"):
        assert same(result.measure(quantity, 2).draws, unbroken.measure(quantity, 2).draws)


def test_a_killed_run_loses_no_tile(tmp_path, client, unbroken):
    np.save(tmp_path / "image.npy", IMAGE)
    output, address = tmp_path / "run.zarr", client.scheduler.address
    killed = subprocess.run(
        [sys.executable, "-c", DOOMED, tmp_path / "image.npy", output, address], capture_output=True
    )
    assert killed.returncode and b"Traceback" not in killed.stderr
    assert_goes_on(records(output), ss.sample(IMAGE, output=output, scheduler=address, **OPTIONS), unbroken)


def test_a_killed_worker_loses_no_tile(tmp_path, client, unbroken):
    worker, before = next(iter(client.run(os.getpid).values())), {}

    def kill(progress):
        if progress.stage.startswith("tiles") and progress.done and not before:
            psutil.Process(worker).kill()
            before.update(records(tmp_path))

    assert_goes_on(before, ss.sample(IMAGE, output=tmp_path, scheduler=client, callback=kill, **OPTIONS), unbroken)
