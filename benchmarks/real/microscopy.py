"""Fluorescent nuclei and a brain volume, with defaults, beside what scikit-image offers.

    python benchmarks/real/microscopy.py --data DIR [--images N] [--pictures FOLDER]

DIR/nuclei holds NAME.image.png beside NAME.truth.png. DIR/brain holds t1.nii.gz, grey.nii.gz and white.nii.gz, and
needs nibabel. The random walker gets as marks the pixels far to each side of Otsu's thresholds.
"""

import argparse
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from scipy import ndimage
from skimage import filters, segmentation

import stochseg as ss


def dice(found, truth):
    return 2 * (found & truth).sum() / (found.sum() + truth.sum())


def otsu(image, inside=True, regions=2):
    smooth = ndimage.gaussian_filter(image * inside, 1.0) / ndimage.gaussian_filter(
        np.ones(image.shape) * inside, 1
    ).clip(1e-6)
    cuts = filters.threshold_multiotsu(smooth[np.broadcast_to(inside, image.shape)], regions)
    return (1 + np.digitize(smooth, cuts)) * inside, abs(smooth[..., None] - cuts).min(-1) / np.ptp(
        [*cuts, smooth.min()]
    )


def walker(image):
    labels, margin = otsu(image)
    return segmentation.random_walker(image, labels * (margin > 0.3), mode="bf")


def chan_vese(image):
    inside = segmentation.chan_vese(image, mu=0.05)
    return 1 + (inside if image[inside].sum() * (~inside).sum() > image[~inside].sum() * inside.sum() else ~inside)


def nuclei(folder, count, pictures):
    methods = {
        "stochseg": lambda image: ss.sample(image, rng=0).labels,
        "Blur + Otsu": lambda image: otsu(image)[0],
        "chan_vese": chan_vese,
        "random_walker": walker,
    }
    cases = []
    for path in sorted(folder.glob("*.image.png"))[1::2][:count]:  # the others served for tuning
        image, truth = (
            ss.read(path).data.astype(float),
            ss.read(str(path).replace(".image.", ".truth."), labels=True).data > 0,
        )
        found = [method(image) == 2 for method in methods.values()]
        cases.append(([dice(each, truth) for each in found], image, truth, found))
    print("| Nuclei | Mean Dice | Median | Worst |\n|---|---|---|---|")
    for name, scores in zip(methods, np.transpose([case[0] for case in cases]), strict=True):
        print(f"| {name} | {scores.mean():.3f} | {np.median(scores):.3f} | {scores.min():.3f} |")
    if pictures:
        cases.sort(key=lambda case: case[0][0])
        figure = Figure(figsize=(12, 3.3), layout="constrained")
        shown = {"Median": len(cases) // 2, "Lower quartile": len(cases) // 4, "Second worst": 1, "Worst": 0}
        for axes, (title, rank) in zip(figure.subplots(1, 4), shown.items(), strict=True):
            scores, image, truth, found = cases[rank]
            axes.imshow(image, cmap="gray")
            for outline, colour in ((truth, "deepskyblue"), (found[0], "orange")):
                axes.contour(outline, [0.5], colors=colour, linewidths=0.8)
            axes.set(xticks=[], yticks=[], title=f"{title}: {scores[0]:.2f} (Otsu {scores[1]:.2f})")
        figure.savefig(pictures / "microscopy-nuclei.png", dpi=90)


def brain(folder):
    """On the middle 32 slices. A voxel's truth is its likeliest tissue: fluid, grey or white matter."""
    import nibabel

    scan, grey, white = (
        np.asarray(nibabel.load(folder / f"{name}.nii.gz").dataobj, float) for name in ("t1", "grey", "white")
    )
    middle = int(ndimage.center_of_mass(scan > 0)[2])
    scan, grey, white = (volume[..., middle - 16 : middle + 16] for volume in (scan, grey, white))
    inside, truth = scan > 0, 1 + np.argmax([grey.max() - grey - white, grey, white], 0)
    noise = np.random.default_rng(0).normal(0, scan[inside & (truth == 3)].mean(), scan.shape)
    shading = 1 + 0.2 * np.linspace(-1, 1, scan.shape[1])[:, None]
    images = {
        "As it is": scan,
        "7% noise": scan + 0.07 * noise,
        "5% noise, ±20% shading": scan * shading + 0.05 * noise,
    }
    print("\n| Brain: Dice of fluid, grey, white | stochseg | Blur + Otsu | Model chosen |\n|---|---|---|---|")
    for name, image in images.items():
        posterior = ss.sample(image, regions=3, mask=inside, spacing=1, draws=10, rng=0)
        both = posterior.labels, otsu(image, inside, 3)[0]
        cells = (", ".join(f"{dice(labels == k, inside & (truth == k)):.2f}" for k in (1, 2, 3)) for labels in both)
        print(f"| {name} | {' | '.join(cells)} | {str(posterior.scene).split('; ')[1]} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--images", type=int, help="the number of nuclei images; by default 40")
    parser.add_argument("--pictures", type=Path)
    options = parser.parse_args()
    if options.images != 0:
        nuclei(options.data / "nuclei", options.images, options.pictures)
    brain(options.data / "brain")
