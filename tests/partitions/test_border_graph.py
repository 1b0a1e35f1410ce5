"""Borders and their lines, against geometry."""

import numpy as np
import pytest

from stochseg.partitions.graph import BorderGraph
from stochseg.partitions.lines import ridges

ROWS, COLUMNS = np.indices((60, 80))


@pytest.mark.parametrize("slope", [0, 0.4, 1])
def test_a_straight_border_has_its_length_its_step_and_its_value_at_any_slope(slope):
    distance = (COLUMNS - 10.2 - slope * ROWS) / np.hypot(1, slope)
    graph = BorderGraph.of((distance > 0).astype(int))
    assert graph.lengths == pytest.approx([60 * np.hypot(1, slope)], rel=0.02)
    assert graph.border_steps(3 * distance[..., None]) == pytest.approx([3], rel=0.01)
    line = ridges(graph.painted(np.array([0.6])), 1, distance.shape)[6:-6]
    assert line.max(1) == pytest.approx(0.6, abs=0.06) and abs(distance[6:-6][line > 0]).max() < 1


def test_looks_diffuse_only_through_borders_that_conduct():
    graph = BorderGraph.of(np.digitize(COLUMNS, [10, 40]))
    smoothed = graph.smoother(np.array([1.0, 0.0]), 1e4)(np.array([[0.0], [4.0], [9.0]]))
    assert smoothed.ravel() == pytest.approx([3, 3, 9], abs=1e-3)
