"""Callbacks come in every stage, and can stop any."""

import threading

import numpy as np
import pytest
from runs import disc

import stochseg as ss


def test_the_callback_can_stop_a_fit_that_is_busy():
    has_begun, may_end, has_ended = threading.Event(), threading.Event(), threading.Event()

    def slow_features(image):
        has_begun.set()
        may_end.wait(20)
        has_ended.set()
        return image

    def cancel(progress):
        assert threading.current_thread() is threading.main_thread()
        if has_begun.is_set():
            raise KeyboardInterrupt

    before = set(threading.enumerate())
    with pytest.raises(KeyboardInterrupt):
        ss.sample(disc(), features=slow_features, callback=cancel)
    assert not has_ended.is_set()
    may_end.set()
    for thread in set(threading.enumerate()) - before:
        thread.join()


def test_the_preview_shows_the_first_chain_in_the_regions_ids():
    seeds, seen = np.zeros(disc().shape, int), []
    seeds[0, 0], seeds[15, 16] = 4, 9
    posterior = ss.sample(disc(), seeds=seeds, draws=3, rng=0, callback=seen.append)
    assert list(dict.fromkeys(each.stage for each in seen)) == ["fitting", "starting", "warm-up", "sampling"]
    assert seen[0].labels is None
    np.testing.assert_array_equal(seen[-1].labels(), posterior.draws[2])
