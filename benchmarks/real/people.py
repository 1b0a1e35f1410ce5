"""How often default 90% intervals hold what people outlined, on real images that took no part in tuning.

    python benchmarks/real/people.py --data DIR [--seed N] [ROW ...]

DIR/nuclei, alloy, histology and photos hold NAME.image.* beside NAME.truth.png, and DIR/nodules a NAME.truth.tif with a
plane for each reader. DIR/brain holds t1.nii.gz and white.nii.gz. Widths are half-widths. They and the
errors are shares of people's area, and medians over the images.
"""

import argparse
from itertools import product
from pathlib import Path

import numpy as np

import stochseg as ss

NUCLEI_TUNED_ON = np.s_[40:]


def outlined(folder, part=np.s_[:]):
    """Each image, with its (readers, *spatial) truth."""
    for path in sorted(folder.glob("*.image.*"))[part]:
        image = ss.read(path)
        truth = np.asarray(ss.read(next(folder.glob(path.name.split(".image.")[0] + ".truth.*")), labels=True).data)
        yield image, truth.reshape(-1, *image.data.shape[:2])


def box_around(inside, margin):
    places = zip(np.nonzero(inside), inside.shape, strict=True)
    return tuple(slice(max(at.min() - margin, 1), min(at.max() + 1 + margin, n - 1)) for at, n in places)


def nuclei(data, **options):
    return ((image, truth > 0, options) for image, truth in outlined(data / "nuclei", np.s_[: NUCLEI_TUNED_ON.start]))


def calibrated_nuclei(data):
    images, truths = zip(*outlined(data / "nuclei", NUCLEI_TUNED_ON), strict=True)
    return nuclei(data, calibration=ss.calibrate(images[:20], [truth > 0 for truth in truths[:20]], rng=0))


def white_matter(data):
    """Blocks of a brain in three regions, against the tissue maps that come with it."""
    image, white = (np.asarray(ss.read(data / "brain" / f"{name}.nii.gz").data) for name in ("t1", "white"))
    for corner in product((50, 100), (60, 120), (70, 105)):
        block = tuple(slice(at, at + 40) for at in corner)
        yield image[block], (white > 127)[block][None], {"regions": 3, "mask": image[block] > 0}


ROWS = {
    "Nuclei": nuclei,
    "Nuclei, noise only": lambda data: nuclei(data, doubt="noise"),
    "Nuclei, calibrated on 20": calibrated_nuclei,
    "Nodules, from a box": lambda data: (
        (image, readers > 0, {"box": box_around(readers.any(0), 4)})
        for image, readers in outlined(data / "nodules", np.s_[:50])
    ),
    "Photographs, from a box": lambda data: (
        (image, truth > 127, {"box": box_around(truth[0] > 127, 10)}) for image, truth in outlined(data / "photos")
    ),
    "White matter, 3D": white_matter,
    "Alloy": lambda data: ((image, truth > 1, {}) for image, truth in outlined(data / "alloy", np.s_[:10])),
    "Histology": lambda data: ((image, truth > 0, {}) for image, truth in outlined(data / "histology", np.s_[:10])),
}


def judged(image, readers, options, seed):
    post = ss.sample(image, rng=seed, **options)
    wrong = {region: np.mean([((post.labels == region) != one).sum() for one in readers]) for region in post.ids}
    region, areas = min(wrong, key=wrong.get), readers.reshape(len(readers), -1).sum(1)
    size, chance = post.measure(np.sum, region), post.probability[post.ids.index(region)]
    low, high = size.interval(0.9)
    return (
        np.mean((low <= areas) & (areas <= high)),
        bool(post.cautions),
        (high - low) / 2 / areas.mean(),
        abs(size.mean / areas.mean() - 1),
        np.minimum(chance, 1 - chance).sum() / wrong[region],
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("rows", nargs="*", default=list(ROWS))
    arguments = parser.parse_args()
    print(
        "| Images | Number | Held | Width | Error | Wrong pixels, stated over actual | Cautioned |\n" + "|---" * 7 + "|"
    )
    for name in arguments.rows:
        rows = np.array([judged(*case, arguments.seed) for case in ROWS[name](arguments.data)])
        (held, cautioned), (width, error, ratio) = rows[:, :2].mean(0), np.median(rows[:, 2:], axis=0)
        print(
            f"| {name} | {len(rows)} | {held:.0%} | {width:.1%} | {error:.1%} | {ratio:.2f} | {cautioned:.0%} |",
            flush=True,
        )
