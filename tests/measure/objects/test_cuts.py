"""Cuts between objects that touch: where they are made, how surely, and what outlines teach."""

from dataclasses import replace

import numpy as np
import pytest
from pictures import ball, noisy
from scipy import ndimage
from skimage.color import combine_stains, rgb_from_hed

import stochseg as ss
from stochseg.fitting.cuts import Cuts
from stochseg.measure.objects.teaching import Outlined, learn_cuts


def discs(shape, radius, *centres):
    return np.any([ball(shape, radius, (1,) * len(shape), centre) for centre in centres], axis=0)


def run(image, **options):
    return ss.sample(image, draws=20, rng=0, **options)


def pairs(apart):
    return discs((100, 100), 10, *((y, x + step) for y in (16, 50, 84) for x in (15, 65) for step in (0, apart)))


def test_the_count_is_sure_at_plain_necks_and_in_doubt_at_slight_ones():
    plain, slight = (run(noisy(pairs(apart), 0.1)) for apart in (18, 13))
    assert plain.measure("count", 2).mean > 11.7
    assert plain.measure("count", 2, split=False).interval() == (6, 6)
    count = slight.measure("count", 2, split=True)
    assert 6 <= count.draws.min() <= count.draws.max() - 3 <= 9
    assert count.budget["definition"] > count.budget["noise"]


def test_an_objects_interval_spans_both_readings_of_its_neck():
    objects = run(noisy(pairs(13), 0.1)).objects(2, split=True)
    whole = pairs(13).sum() / 6
    assert ((objects["volume_low"] < 0.6 * whole) & (objects["volume_high"] > 0.95 * whole)).sum() >= 4
    np.testing.assert_allclose(objects["volume"], np.bincount(objects.labels.ravel())[1:], rtol=0.04)


def test_a_dark_seam_cuts_where_the_neck_alone_would_not():
    seam = np.isin(np.indices((100, 100))[1], (21, 22, 71, 72))
    even, seamed = (
        run(noisy(pairs(13) * (1 - darkness * seam), 0.03)).objects(2, split=True) for darkness in (0, 0.35)
    )
    assert (len(even), len(seamed)) == (6, 12)


@pytest.mark.parametrize("shape", [(90, 90), (30, 30, 60)])
def test_lone_objects_stay_whole_despite_holes_and_speckles(shape):
    rng = np.random.default_rng(0)
    centres, radius = (
        ([(22, 22), (22, 68), (68, 22), (68, 68)], 18) if len(shape) == 2 else ([(15, 15, 15), (15, 15, 45)], 12)
    )
    holes = discs(shape, 3, *(np.add(centre, rng.uniform(-0.4, 0.4, len(shape)) * radius) for centre in centres * 3))
    speckles = ndimage.gaussian_filter(rng.normal(size=shape), 1.5)
    image = discs(shape, radius, *centres) * ~holes * (1 + 0.2 * speckles / speckles.std())
    assert run(noisy(image, 0.1)).measure("count", 2, split=True).interval() == (len(centres),) * 2


def test_gaps_in_a_colony_are_no_holes_and_an_island_is_no_speckle():
    centres = [(14 + 17.3 * row, 14 + 20 * column + row % 2 * 10) for row in range(4) for column in range(4)]
    assert len(run(noisy(discs((82, 100), 10.4, *centres), 0.1)).objects(2)) == 16
    assert (
        len(run(noisy(ball((64, 64), 28) ^ ball((64, 64), 18) ^ ball((64, 64), 7), 0.1)).objects(2, split=False)) == 2
    )


def test_pores_are_cut_only_on_request():
    pores = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(32, 32, 32)), 2.5) > 0.01
    post = run(noisy(pores, 0.05))
    assert len(post.objects(2)) == len(post.objects(2, split=False)) < len(post.objects(2, split=True))


def test_a_sliver_at_the_border_counts_only_with_a_least_size():
    post = run(noisy(discs((64, 96), 10, (20, 20), (40, 50), (20, 76), (71.5, 30)), 0.1))
    assert (len(post.objects(2)), len(post.objects(2, min_size=4))) == (3, 4)


def test_outlines_teach_that_a_neck_is_no_cut(tmp_path):
    outlines, image = ndimage.label(pairs(16))[0], noisy(pairs(16), 0.1)
    cuts = learn_cuts([Outlined(noisy(pairs(16), 0.1, seed=seed)[..., None], (1, 1), outlines) for seed in range(4)])
    post = run(image)
    replace(post.fitted, cuts=cuts).save(tmp_path / "dumbbells.model")
    assert (len(post.objects(2)), len(run(image, model=ss.load(tmp_path / "dumbbells.model")).objects(2))) == (12, 6)


def test_outlines_without_contacts_teach_nothing_and_damaged_cuts_are_refused():
    lone = ball((30, 30), 8)
    assert learn_cuts([Outlined(lone[..., None] * 1.0, (1, 1), lone * 1)]) is None
    with pytest.raises(ValueError, match="finite"):
        Cuts((1.0, np.nan))


def test_a_priors_numbers_tell_objects_apart():
    x, clump, other = np.indices((48, 96))[1], discs((48, 96), 16, (24, 24)), discs((48, 96), 10, (24, 72))
    objects = run(noisy(clump | other, 0.1), prior=np.where(clump, 5 + (x > 24), 9 * other)).objects(2)
    np.testing.assert_allclose(objects["centroid_1"], [17.5, 31, 72], atol=1)


@pytest.mark.parametrize("white", [np.uint8(255), np.uint16(4095), 1.0])
def test_hematoxylin_finds_nuclei_and_not_what_eosin_darkens(white):
    nuclei, fibres = discs((64, 64), 7, (16, 16), (44, 40)), np.indices((64, 64))[1] % 32 > 16
    stains = np.dstack([noisy(0.02 + 0.06 * nuclei, 0.008), 0.01 + 0.1 * fibres, 0 * nuclei]).clip(0)
    image = (combine_stains(stains, rgb_from_hed) * white).astype(np.result_type(white))
    found = ss.segment(image, channel_axis=-1, features="hematoxylin", rng=0)
    assert np.mean((found.labels == 2) != nuclei) < 0.005
    with pytest.raises(ValueError, match="needs red, green and blue"):
        ss.segment(image[..., 0], features="hematoxylin")
