"""The poster's table: proposals and CPU seconds until the energy has burnt in, and effective draws per second."""

import time
from typing import NamedTuple

import numpy as np
from common import disc, observe, output_folder, save, star, timed_sample
from matplotlib.figure import Figure
from scipy import ndimage

import stochseg as ss
from stochseg.mcmc.moves.move import WarmUp
from stochseg.mcmc.schedules import SCHEDULES

METHODS = ("bfps", "ufps", "chen-radke", "chen-radke-unbiased", "fan", "fan-unbiased", "gimh", "auto")
SIDE, NOISE, SEEDS = 256, 0.7, 5
BURN_IN_SECONDS, SAMPLING_SECONDS = 8.0, 8.0  # allowed to each run
SWEEPS, ADAPT_EVERY = 4, 20  # sweeps between draws and in a stretch of warm-up, as in `sample`
FEWEST_EFFECTIVE = 40  # an estimate from eight batches cannot fall much below 8, so a small one is only a bound


class BurnIn(NamedTuple):
    seconds: float
    proposals: float  # or sweeps, for moves that do not count their proposals
    is_extrapolated: bool
    trace: np.ndarray  # rows of seconds, proposals and energy


def counting(move: type) -> type:
    class Counting(move):
        steps = 0

        def take_steps(self, state, count, rng):
            self.steps += count
            super().take_steps(state, count, rng)

    return Counting


def fixed_value(problem: ss.Energy, labels: np.ndarray) -> float:
    """The energy under the fitted costs, which are not refitted to these labels."""
    energy = problem.fit.energy
    return energy.value(energy.state(problem.flat(labels, "labels"), problem.fit.costs))


def burn_in(problem: ss.Energy, method: str, goal: float, seed: int) -> BurnIn:
    """One chain from a disc, until its energy is below `goal`.

    Every method has the same fixed costs, may tune its steps, and takes no step but its own proposals.
    """
    energy, rng = problem.fit.energy, np.random.default_rng(seed)
    state = energy.state(problem.flat(disc(SIDE), "init"), problem.fit.costs)
    moves = [counting(move)(energy) for move in SCHEDULES[method](energy)]
    rows, seconds = [(0.0, 0, energy.value(state))], 0.0
    while rows[-1][-1] > goal and seconds < BURN_IN_SECONDS:
        start = time.process_time()
        for move in moves:
            if len(rows) % ADAPT_EVERY == 1:
                move.adapt(WarmUp(energy, [state.labels], [state.labels]))
            move.is_warming_up = True
            move.run(state, 1, rng)
        seconds += time.process_time() - start
        rows.append((seconds, sum(move.steps for move in moves) or len(rows), energy.value(state)))
    trace = np.array(rows)
    if trace[-1, -1] <= goal:
        return BurnIn(*trace[-1, :-1], False, trace)
    # As on the poster, go on in a straight line. The fall slows down, so this is a lower bound.
    late = trace[len(trace) // 2 :]
    fall = -np.polyfit(late[:, 0], late[:, -1], 1)[0] * trace[-1, 0]
    return BurnIn(*trace[-1, :-1] * (1 + (trace[-1, -1] - goal) / fall if fall > 0 else np.inf), True, trace)


def effective_rate(problem: ss.Energy, method: str, init: np.ndarray) -> tuple[str, float]:
    """Effective draws of the probability map per CPU second, from a settled start; and the mean energy."""
    options = {"method": method, "init": init, "chains": 2, "rng": 0}
    trial, seconds = timed_sample(problem, **options, draws=50, thin=1)
    sweeps = SAMPLING_SECONDS / seconds * trial.diagnostics.sweeps
    thin = int(np.clip(sweeps / 150, 1, SWEEPS if method == "auto" else np.inf))
    post, seconds = timed_sample(problem, **options, draws=int(min(sweeps / thin, 1000)), thin=thin)
    size = post.diagnostics.map_ess
    rate = f"{'< ' if size < FEWEST_EFFECTIVE else ''}{size / seconds:,.{int(size / seconds < 10)}f}"
    return rate, np.mean([fixed_value(problem, draw) for draw in post.draws[::5]])


def rounded(number: float) -> str:
    return f"{float(f'{number:.2g}'):,.{0 if number >= 10 else 1 if number >= 1 else 2}f}"


def main() -> None:
    folder = output_folder(__doc__)
    problem = ss.Energy(observe(star(SIDE), NOISE))
    settled = ss.sample(problem, draws=100, rng=0, workers=1)
    energies = np.array([fixed_value(problem, draw) for draw in settled.draws])
    goal, one_piece = energies.mean() + 3 * energies.std(), ndimage.binary_fill_holes(settled.labels == 2)
    print(f"{problem}: energy {energies.mean():.0f} ± {energies.std():.0f}\n")
    print("| Method | Proposals | Fewest and most | Over BFPS | Seconds | Effective draws per second ", end="")
    print("| Mean energy, error in sd |\n|---" + "|--:" * 6 + "|")
    figure, fewest = Figure(figsize=(8, 4), layout="constrained"), None
    axes = figure.subplots()
    for method in METHODS:
        ss.sample(problem, method=method, init=disc(SIDE), chains=1, draws=1, thin=1, workers=1)  # compiles
        runs = sorted((burn_in(problem, method, goal, seed) for seed in range(SEEDS)), key=lambda run: run.proposals)
        run, counts = runs[SEEDS // 2], [rounded(each.proposals) + "\\*" * each.is_extrapolated for each in runs]
        fewest, unit = fewest or run.proposals, " sweeps" * (method == "auto")
        rate, mean = effective_rate(problem, method, 1 + one_piece)
        print(
            f"| `{method}` | {counts[SEEDS // 2]}{unit} | {counts[0]} to {counts[-1]} "
            f"| {'' if unit else rounded(run.proposals / fewest)} | {rounded(run.seconds)} | {rate} "
            f"| {(mean - energies.mean()) / energies.std():+.1f} |",
            flush=True,
        )
        if not unit:
            axes.loglog(run.trace[1:, 1], (run.trace[1:, -1] - energies.mean()).clip(energies.std()), label=method)
    axes.axhline(goal - energies.mean(), color="k", linestyle=":", label="burnt in")
    axes.set(xlabel="proposals", ylabel="energy above the posterior mean")
    figure.legend(loc="outside right upper")
    save(figure, folder, "convergence")


if __name__ == "__main__":
    main()
