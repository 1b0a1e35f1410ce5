"""How often default 90% intervals hold what people outlined in real images.

    python benchmarks/real/people.py --data DIR [--seed N] [ROW ...]

DIR/nuclei, alloy, histology and photos hold NAME.image.* beside NAME.truth.png. DIR/brain holds t1.nii.gz and
white.nii.gz. Widths are half-widths. They and the errors are shares of people's area, and medians over the images.
"""

import argparse
from itertools import product
from pathlib import Path

import numpy as np

import stochseg as ss

# The widths of intervals were chosen on the last 40 images of nuclei, and the outlines and cuts on every second one.
NUCLEI_TUNED_ON, NUCLEI_UNSEEN = np.s_[40:], np.s_[1:40:2]
AUDITS = 5  # of each image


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
    return ((image, truth > 0, options) for image, truth in outlined(data / "nuclei", NUCLEI_UNSEEN))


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
    "Photographs, from a box": lambda data: (
        (image, truth > 127, {"box": box_around(truth[0] > 127, 10)}) for image, truth in outlined(data / "photos")
    ),
    "White matter, 3D": white_matter,
    "Alloy": lambda data: ((image, truth > 1, {}) for image, truth in outlined(data / "alloy", np.s_[:10])),
    "Histology": lambda data: ((image, truth > 0, {}) for image, truth in outlined(data / "histology", np.s_[:10])),
}


def audited(post, region, inside, seed):
    """Whether the interval holds, and its width, when the person's outline gives the answers."""
    asked, other = ss.audit(post, points=100, rng=seed), min(set(post.ids) - {region})
    answers = np.where(inside[tuple(asked.points.T)], region, other)
    low, high = np.multiply(asked.measure("fraction", region, answers=answers).interval(0.9), np.sum(post.labels > 0))
    return low <= inside.sum() <= high, (high - low) / 2 / inside.sum()


def judged(image, readers, options, seed):
    post = ss.sample(image, rng=seed, **options)
    wrong = {region: np.mean([((post.labels == region) != one).sum() for one in readers]) for region in post.ids}
    region, areas = min(wrong, key=wrong.get), readers.reshape(len(readers), -1).sum(1)
    size, chance = post.measure(np.sum, region), post.probability[post.ids.index(region)]
    low, high = size.interval(0.9)
    audit_held, audit_width = np.mean([audited(post, region, readers[0], [seed, n]) for n in range(AUDITS)], 0)
    return (
        np.mean((low <= areas) & (areas <= high)),
        bool(post.cautions),
        audit_held,
        (high - low) / 2 / areas.mean(),
        abs(size.mean / areas.mean() - 1),
        np.minimum(chance, 1 - chance).sum() / wrong[region],
        audit_width,
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("rows", nargs="*", default=list(ROWS))
    arguments = parser.parse_args()
    print("| Images | Number | Held | Width | Error | Wrong pixels, stated over actual | Cautioned ", end="")
    print("| Audited: held | width |\n" + "|---" * 9 + "|")
    for name in arguments.rows:
        rows = np.array([judged(*case, arguments.seed) for case in ROWS[name](arguments.data)])
        (held, cautioned, audit_held), (width, error, ratio, audit_width) = (
            rows[:, :3].mean(0),
            np.median(rows[:, 3:], 0),
        )
        print(
            f"| {name} | {len(rows)} | {held:.0%} | {width:.1%} | {error:.1%} | {ratio:.2f} | {cautioned:.0%} "
            f"| {audit_held:.0%} | {audit_width:.1%} |",
            flush=True,
        )
