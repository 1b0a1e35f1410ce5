"""The boundary map on BSDS500, beside one descent of its energy and beside its borders' odds without any partition.

    python benchmarks/real/boundaries.py --data DIR [--images N] [--features NAME] [--model NAME]
    python benchmarks/real/boundaries.py --data DIR --fit [--features pretrained]

DIR/bsds holds the 100 validation photographs (ID.jpg) beside people's outlines (ID.mat). Every second one is scored,
from the first on. The constants were chosen on the others, and --fit prints the weights that those give.
"""

import argparse
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from outline_score import f_measures, tally
from PIL import Image
from scipy.io import loadmat
from scipy.special import expit

from stochseg.api.boundaries import looks_and_weights
from stochseg.core.image import Image as Source
from stochseg.core.threads import ALONE
from stochseg.options import Appearance
from stochseg.partitions.cues import measured
from stochseg.partitions.descent import descended
from stochseg.partitions.energy import Weights, conductances, cut_costs, log_odds, second_odds
from stochseg.partitions.graph import Adjacency
from stochseg.partitions.lines import ridges
from stochseg.partitions.looks import Looks
from stochseg.partitions.sampling import cut_frequencies

CHAINS = 16
SHARES, ODDS = np.arange(4, 10) / 10, np.geomspace(0.13, 0.26, 5)  # the thresholds to try


def read(truth: Path, given: Appearance) -> tuple[Looks, Weights, np.ndarray]:
    image = np.array(Image.open(next(truth.parent.glob(f"{truth.name.split('.')[0]}.*jpg"))))
    return *looks_and_weights(Source(image), image, given), loadmat(truth)["groundTruth"].ravel()


def borders(looks: Looks, weights: Weights) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    """For each method: its title, a value for each border, and the thresholds to try."""
    graph, costs = Adjacency.of(looks.graph.pairs, len(looks.graph.sizes)), cut_costs(looks, weights)
    outline = graph.cut(descended(graph, costs))
    shares = cut_frequencies(graph, costs, outline, np.random.default_rng(0).spawn(CHAINS), ALONE)
    yield "Sampling", shares.mean(0), SHARES
    yield "Only the chains that start from one region", shares[::2].mean(0), SHARES
    yield "Only the chains that start from all superpixels", shares[1::2].mean(0), SHARES
    yield "One descent", outline, np.array([0.5])
    yield "The borders' odds alone", expit(second_odds(looks, weights)), ODDS
    yield "The first round's odds alone", expit(log_odds(looks, weights.first)), ODDS


def score(truths: list[Path], given: Appearance) -> None:
    tables, tried, gaps = defaultdict(list), {}, []
    for truth in truths:
        looks, weights, people = read(truth, given)
        outlines, found = [person["Boundaries"].item() != 0 for person in people], []
        for title, values, tried[title] in borders(looks, weights):
            strength = ridges(looks.graph.painted(values), 1, looks.graph.nodes.shape)
            tables[title].append(tally(strength, outlines, tried[title]))
            found.append(values * looks.graph.lengths)
        gaps.append(abs(found[1] - found[2]).sum() / found[0].sum())
    print(f"{len(truths)} photographs\n| Method | F | Threshold | Worst photographs |\n|---|---|---|---|")
    for title, table in tables.items():
        overall = f_measures(np.sum(table, axis=0))
        each = f_measures(np.array(table))[:, overall.argmax()]
        worst = ", ".join(f"{truths[i].name.split('.')[0]} ({each[i]:.2f})" for i in np.argsort(each)[:3])
        print(f"| {title} | {overall.max():.3f} | {tried[title][overall.argmax()]:.2f} | {worst} |")
    print(f"The two starts differ in {np.median(gaps):.1%} of the boundary's length, and at most in {max(gaps):.1%}")


def share_of_people(looks: Looks, people: np.ndarray) -> np.ndarray:
    """Who put the two superpixels of each border, for the most part, in different regions."""
    regions = [person["Segmentation"].item().ravel().astype(int) for person in people]
    labels = np.array([looks.graph.node_counts(own, own.max() + 1).argmax(1) for own in regions])
    return np.mean(labels[:, looks.graph.pairs[0]] != labels[:, looks.graph.pairs[1]], 0)


def regression(cues: np.ndarray, shares: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """The weights of a logistic regression, by Newton's method."""
    weights = np.zeros(cues.shape[1])
    for _ in range(12):
        chances = expit(cues @ weights)
        curvature = (cues.T * (lengths * chances * (1 - chances))) @ cues
        weights += np.linalg.solve(curvature, cues.T @ (lengths * (shares - chances)))
    return weights


def fit(cases: list[tuple[Looks, Weights, np.ndarray]]) -> Weights:
    shares = np.concatenate([share_of_people(looks, people) for looks, _, people in cases])
    lengths, rounds = np.concatenate([looks.graph.lengths for looks, *_ in cases]), []
    for cues in cases[0][1]:
        values = [
            measured(cues, looks, conductances(log_odds(looks, rounds[0])) if rounds else 1.0) for looks, *_ in cases
        ]
        rounds.append(
            dict(zip(cues, regression(np.concatenate(values), shares, lengths).round(2).tolist(), strict=True))
        )
    return Weights(*rounds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--images", type=int, default=50)
    parser.add_argument("--features")
    parser.add_argument("--model", default="auto")
    parser.add_argument("--fit", action="store_true")
    args = parser.parse_args()
    truths = sorted((args.data / "bsds").glob("*.mat"))[args.fit :: 2][: args.images]
    if not truths:
        parser.error(f"no outlines (*.mat) in {args.data / 'bsds'}")
    given = Appearance(features=args.features, model=args.model)
    if args.fit:
        print(*fit([read(truth, given) for truth in truths]), sep="\n")
    else:
        score(truths, given)


if __name__ == "__main__":
    main()
