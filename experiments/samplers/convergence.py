"""The poster's table: iterations and CPU seconds until the energy has burnt in, and effective draws per second."""

import time
from typing import NamedTuple

import numpy as np
from common import disc, observe, output_folder, save, star, timed_sample
from matplotlib.figure import Figure
from scipy import ndimage

import stochseg as ss
from stochseg.mcmc.chain import Chain
from stochseg.mcmc.moves.move import WarmUp
from stochseg.mcmc.schedules import SCHEDULES

METHODS = ("bfps", "ufps", "chen-radke", "chen-radke-unbiased", "fan", "fan-unbiased", "gimh", "auto")
SIDE, NOISE, SEEDS = 256, 0.7, 3
BURN_IN_SECONDS, SAMPLING_SECONDS = 3.0, 6.0  # allowed to each run
SWEEPS, WARM_UP_STEPS = 4, 5  # as in `sample`
FEWEST_EFFECTIVE = 40  # an estimate from eight batches cannot fall much below 8, so a small one is only a bound


class BurnIn(NamedTuple):
    seconds: float
    iterations: float
    sweeps: float
    is_extrapolated: bool
    trace: np.ndarray  # rows of seconds, iterations, sweeps and energy


def counting(move: type) -> type:
    class Counting(move):
        steps = 0

        def take_steps(self, state, count, rng):
            self.steps += count
            super().take_steps(state, count, rng)

    return Counting


def burn_in(problem: ss.Energy, method: str, goal: float, seed: int) -> BurnIn:
    """One chain from a disc, in stretches of warm-up like those of `sample`, until its energy is below `goal`."""
    energy = problem.fit.energy
    moves = [counting(move)(energy) for move in SCHEDULES[method](energy)]
    chain = Chain(energy, energy.state(problem.flat(disc(SIDE), "init")), moves, np.random.default_rng(seed))
    rows, start = [(0.0, 0, 0, chain.summary()[0])], time.process_time()
    while rows[-1][-1] > goal and rows[-1][0] < BURN_IN_SECONDS:
        place = (len(rows) - 1) % (WARM_UP_STEPS + 1)
        if place == WARM_UP_STEPS or len(rows) == 1:
            for move in moves:
                move.adapt(WarmUp(energy, [chain.state.labels], [chain.state.labels]))
        chain.step(SWEEPS, warming_up=place < WARM_UP_STEPS)
        rows.append((time.process_time() - start, sum(move.steps for move in moves), chain.sweeps, chain.summary()[0]))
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
    return rate, np.mean([problem(draw) for draw in post.draws[::5]])


def main() -> None:
    folder = output_folder(__doc__)
    problem = ss.Energy(observe(star(SIDE), NOISE))
    settled = ss.sample(problem, draws=100, rng=0, workers=1)
    energies = np.array([problem(draw) for draw in settled.draws])
    goal, one_piece = energies.mean() + 3 * energies.std(), ndimage.binary_fill_holes(settled.labels == 2)
    print(f"{problem}: energy {energies.mean():.0f} ± {energies.std():.0f}, from {problem(disc(SIDE)):.0f}\n")
    print("| Method | Iterations | Seconds per iteration | Seconds to burn in | Over BFPS ", end="")
    print("| Effective draws per second | Mean energy, error in sd |\n|---|--:|--:|--:|--:|--:|--:|")
    figure, fastest = Figure(figsize=(8, 4), layout="constrained"), None
    axes = figure.subplots()
    for method in METHODS:
        ss.sample(problem, method=method, init=disc(SIDE), draws=1, thin=1, workers=1)  # compiles
        runs = [burn_in(problem, method, goal, seed) for seed in range(SEEDS)]
        run = sorted(runs, key=lambda run: run.seconds)[SEEDS // 2]
        fastest, mark, unit = fastest or run.seconds, "\\*" * run.is_extrapolated, 1 if run.iterations > 0 else 2
        count = f"{float(f'{run[unit]:.2g}'):,.0f}{mark}" + (" sweeps" if unit == 2 else "")
        rate, mean = effective_rate(problem, method, 1 + one_piece)
        print(
            f"| `{method}` | {count} | {run.trace[-1, 0] / run.trace[-1, unit]:.1e} | {run.seconds:.2g}{mark} "
            f"| {run.seconds / fastest:.2g}{mark} | {rate} | {(mean - energies.mean()) / energies.std():+.1f} |",
            flush=True,
        )
        axes.loglog(run.trace[1:, 0], (run.trace[1:, -1] - energies.mean()).clip(energies.std()), label=method)
    axes.axhline(goal - energies.mean(), color="k", linestyle=":", label="burnt in")
    axes.set(xlabel="CPU seconds", ylabel="energy above the posterior mean")
    figure.legend(loc="outside right upper")
    save(figure, folder, "convergence")


if __name__ == "__main__":
    main()
