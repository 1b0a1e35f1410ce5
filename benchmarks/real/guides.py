"""Boxes, marks and priors on real images, each beside the answer that one would have without stochseg.

    python benchmarks/real/guides.py --data DIR [ROW ...]

DIR is laid out as for people.py and learning.py, and the truth of a nodule is a TIFF with a plane for each reader.
The forest needs scikit-learn, and the row for SAM the deep extra.
Held is the share of 90% intervals that hold people's area, and the width is a median half-width over that area.
"""

import argparse
from pathlib import Path

import numpy as np
from people import box_around, outlined
from scipy import ndimage
from skimage import feature, filters, morphology

import stochseg as ss


def otsu(image, box=...):
    smooth, found = filters.gaussian(np.asarray(image.data, float), 1), np.zeros(image.data.shape, bool)
    found[box] = smooth[box] > filters.threshold_otsu(smooth[box])
    return found


def nodules(data):
    for image, readers in outlined(data / "nodules", np.s_[:50]):
        box = box_around(readers.any(0), 4)
        yield image, readers > 0, {"box": box}, otsu(image, box)


def hippocampi(data, by_marks):
    """The marks are a line inside the object and a ring around it, on one slice along it and three across."""
    for path in sorted((data / "hippocampus").glob("*.image.*"))[20:]:
        image, inside = ss.read(path), ss.read(str(path).replace(".image.", ".truth.")).data > 0
        box, marks, away = box_around(inside, 2), np.zeros(inside.shape, int), ndimage.distance_transform_edt(~inside)
        across = np.linspace(box[1].start, box[1].stop, 5).astype(int)[1:4]
        for plane in (inside.sum((1, 2)).argmax(), *((slice(None), at) for at in across)):
            marks[plane] = np.maximum(marks[plane], np.ceil(away[plane]) == 4)
            marks[plane][morphology.skeletonize(ndimage.binary_erosion(inside[plane]))] = 2
        nearest = marks[tuple(ndimage.distance_transform_edt(marks == 0, return_indices=True)[1])] == 2
        hint, peer = ({"seeds": marks, "connected": True}, nearest) if by_marks else ({"box": box}, otsu(image, box))
        yield image, inside[None], hint, peer


def thresholded_nuclei(data):
    for image, truth in outlined(data / "nuclei", np.s_[:40]):
        yield image, truth > 0, {"prior": otsu(image)}, otsu(image)


def forest_membranes(data):
    """The forest learns from the outlines of five images."""
    from sklearn.ensemble import RandomForestClassifier

    def rows(image):
        return feature.multiscale_basic_features(image.data, sigma_max=16).reshape(image.data.size, -1)

    cases = list(outlined(data / "membranes"))
    examples = np.concatenate([rows(image)[::17] for image, _ in cases[:5]])
    answers = np.concatenate([truth.ravel()[::17] for _, truth in cases[:5]])
    forest = RandomForestClassifier(50, random_state=0).fit(examples, answers)
    for image, truth in cases[5:]:
        chances = forest.predict_proba(rows(image))[:, 1].reshape(image.data.shape)
        yield image, truth == 2, {"prior": chances}, chances > 0.5


def sam_photographs(data):
    """Beside stochseg from the box alone."""
    for image, truth in outlined(data / "photos", np.s_[1::2]):
        box = box_around(truth[0] == 255, 10)
        yield image, truth / 255, {"box": box, "prior": "sam"}, ss.segment(image, box=box, rng=0).labels == 2


ROWS = {
    "nodules": nodules,
    "hippocampi-box": lambda data: hippocampi(data, False),
    "hippocampi-marks": lambda data: hippocampi(data, True),
    "nuclei": thresholded_nuclei,
    "membranes": forest_membranes,
    "sam": sam_photographs,
}


def judged(image, readers, options, peer):
    post, areas = ss.sample(image, rng=0, **options), readers.reshape(len(readers), -1).sum(1)
    low, high = post.measure(np.sum, 2).interval(0.9)
    dices = [
        np.mean([2 * one[found].sum() / (one.sum() + found.sum()) for one in readers])
        for found in (post.labels == 2, peer)
    ]
    return *dices, np.mean((low <= areas) & (areas <= high)), (high - low) / 2 / areas.mean()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument(
        "rows", nargs="*", default=list(ROWS)[:-1], help=f"of {', '.join(ROWS)}; by default all but sam"
    )
    arguments = parser.parse_args()
    print("| Images | Number | Dice | Least | Without stochseg | Held | Width |\n" + "|---" * 7 + "|")
    for name in arguments.rows:
        ours, peer, held, width = np.array([judged(*case) for case in ROWS[name](arguments.data)]).T
        dices = f"{ours.mean():.3f} | {ours.min():.2f} | {peer.mean():.3f}"
        print(f"| {name} | {len(ours)} | {dices} | {held.mean():.0%} | {np.median(width):.1%} |", flush=True)
