"""Did the lesion grow, or has it gone? Two visits, with scribbles on one slice of a thick-slice volume."""

import numpy as np

import stochseg as ss

rng = np.random.default_rng(0)
shape, spacing = (11, 48, 48), (4.0, 1.0, 1.0)
distance = np.linalg.norm((np.indices(shape).T - (5.2, 24, 24)) * spacing, axis=-1).T


def scan(radius):
    """A made-up scan of a round lesion."""
    return ss.Image(rng.normal(100 + 40 * (distance < radius), 15), spacing=spacing, unit="mm")


# Scribbles on the middle slice: 1 in healthy tissue, 2 in the lesion.
seeds = np.zeros(shape, np.uint8)
seeds[5, 4, 4:44], seeds[5, 24, 20:29] = 1, 2
baseline = scan(9)
first = ss.sample(baseline, seeds=seeds, rng=0)
before = first.measure("volume", 2)
print(before, f"(the truth is {4 * (distance < 9).sum()})")

# A mark is always obeyed, and two regions fitted to a healthy scan would just divide its noise. So at the second
# visit the lesion is not marked, and keeps the contrast that it had at the first.
contrast = first.measure("intensity", 2).mean - first.measure("intensity", 1).mean


def follow_up(image):
    healthy = np.median(image.data)
    noise = 1.4826 * np.median(abs(image.data - healthy))
    costs = [(image.data - mean) ** 2 / (2 * noise**2) for mean in (healthy, healthy + contrast)]
    return ss.sample(ss.Energy.from_costs(costs, spacing=spacing, smoothness=first.smoothness), rng=0)


outcomes = {}
for outcome, radius in {"grown": 10, "vanished": 0}.items():
    second = follow_up(scan(radius))
    # Costs carry no unit, so the volume is given that of the first visit.
    after = second.measure("volume", 2).with_unit(before.unit)
    remains = (second.measure("count", 2).draws > 0).mean()
    outcomes[outcome] = ss.compare(before, after), remains
    print(
        f"\nIf it has {outcome}: the probability that a lesion remains is {remains:.2f}", outcomes[outcome][0], sep="\n"
    )
