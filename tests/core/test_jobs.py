import os
import queue
import signal
import threading
import time
from concurrent.futures import BrokenExecutor

import psutil
import pytest

from stochseg.core.jobs import JobPool, WorkerProcess, check_cancelled, connected, send_to_parent


def test_results_come_as_they_end():
    second_seen = threading.Event()
    results = JobPool(2).completed(lambda item: item or second_seen.wait(60), [0, 7])
    assert next(results) == (7, 7)
    second_seen.set()
    assert list(results) == [(0, True)]


def test_an_error_cancels_the_running_jobs_and_starts_no_more():
    started = []

    def task(item):
        started.append(item)
        while item:
            check_cancelled()
            time.sleep(0.01)
        raise KeyError

    with pytest.raises(KeyError):
        list(JobPool(2).completed(task, [1, 0, 2, 3, 4]))
    assert len(started) <= 3


def test_one_job_at_a_time_starts_no_process():
    for at_once, items in (2, [0]), (1, [0, 1]):
        with JobPool(at_once, processes=True) as pool:
            assert {pid for _, pid in pool.completed(lambda _: os.getpid(), items)} == {os.getpid()}


def test_a_killed_process_loses_only_its_own_job():
    def task(item):
        return os.kill(os.getpid(), signal.SIGTERM) if item == 1 else os.getpid()

    with JobPool(2, processes=True) as pool:
        results = dict(pool.completed(task, range(6), lost=lambda item: "lost"))
    assert results.pop(1) == "lost"
    assert len(results) == 5 and len(set(results.values())) <= 3
    assert not any(map(psutil.pid_exists, results.values()))


def test_a_worker_sends_messages_and_cleans_up_when_stopped(tmp_path):
    def task():
        try:
            send_to_parent("started")
            time.sleep(60)
        finally:
            (tmp_path / "cleaned").touch()

    messages = queue.SimpleQueue()
    worker = WorkerProcess(messages.put, lambda: messages.put("ended"))
    future = worker.submit(task)
    assert messages.get(timeout=60) == "started"
    worker.stop()
    assert messages.get(timeout=60) == "ended"
    assert isinstance(future.exception(60), BrokenExecutor) and (tmp_path / "cleaned").exists()
    worker.close()


@pytest.mark.parametrize("scheduler", ["", "8786", ":8786", 8786])
def test_what_is_no_address_is_refused(scheduler):
    pytest.importorskip("distributed")
    with pytest.raises(ValueError, match="no address"), connected(scheduler):
        pass
