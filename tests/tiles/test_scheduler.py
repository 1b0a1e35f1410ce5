import threading
import time

import pytest

from stochseg.tiles.memory import allowed
from stochseg.tiles.scheduler import check_wanted, completed, connected


def test_tasks_start_in_order_and_each_result_comes_with_its_item():
    assert list(completed(lambda x: x * x, range(12), threads=1)) == [(x, x * x) for x in range(12)]
    assert dict(completed(str, range(12), threads=3)) == {x: str(x) for x in range(12)}
    assert list(completed(str, [])) == []


def test_an_error_in_a_task_is_raised():
    with pytest.raises(ZeroDivisionError):
        list(completed(lambda x: 1 / x, [2, 1, 0, 3]))


def test_an_interrupt_ends_the_running_task_and_starts_no_other():
    started, running = [], threading.Event()

    def endless(item):
        started.append(item)
        running.set()
        while True:
            check_wanted()
            time.sleep(0.001)

    def interrupt():
        if running.is_set():
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        list(completed(endless, range(5), threads=1, tick=interrupt))
    assert started == [0]


@pytest.mark.parametrize("scheduler", ["", "threads", 4])
def test_what_is_no_address_starts_no_cluster(scheduler):
    with pytest.raises(ValueError, match="no address"), connected(scheduler):
        pass


def test_memory_is_read_with_its_unit():
    assert (allowed("2GiB"), allowed("1.5 GB"), allowed(3e9)) == (2**31, 1_500_000_000, 3_000_000_000)
    for bad in ("8", "lots", -1, [2]):
        with pytest.raises(ValueError, match="8GB"):
            allowed(bad)
