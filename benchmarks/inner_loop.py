"""The samplers' inner loops beside the machine's limit, in nanoseconds for each pixel that they visit, on one core.

    python benchmarks/inner_loop.py

The limit is a loop that is handed the list of the same pixels, reads what a visit must read of each (its label, its
dissent and the costs of its code), draws a random number, and decides nothing.
"""

import time

import numba
import numpy as np
import phantoms

import stochseg as ss
from stochseg.mcmc.moves.flips import Sweeps
from stochseg.mcmc.moves.move import WarmUp
from stochseg.mcmc.moves.strips import Strips


@numba.njit(fastmath=True)
def only_read(pixels, labels, dissent, codes, costs):
    total, stream = np.float32(0), np.uint64(1)
    for x in pixels:
        stream = stream * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
        total += (
            costs[codes[x], labels[x]]
            - costs[codes[x], labels[x] ^ np.uint8(3)]
            + dissent[x] * np.float32(stream >> np.uint64(56))
        )
    return total


def nanoseconds(job, calls=14):
    def once():
        started = time.thread_time()
        for _ in range(calls):
            job()
        return (time.thread_time() - started) / calls * 1e9

    return min(once() for _ in range(5))


def rows(shape):
    rng = np.random.default_rng(0)
    problem = ss.Energy(phantoms.gaussian(rng, phantoms.blobs(rng, shape, shape[0] / 14), 1))
    energy, labels = problem.fit.energy, ss.sample(problem, chains=1, draws=10, rng=0).draws.flat(-1)
    state, sweeps, name = energy.state(labels), Sweeps(energy), f"{shape[0]}{'²³'[len(shape) - 2]}"
    pixels = np.flatnonzero(state.dissent).astype(np.uint32)
    limit = nanoseconds(lambda: only_read(pixels, labels, state.dissent, energy.codes, state.costs)) / len(pixels)
    yield f"A sweep of {name}", nanoseconds(lambda: sweeps.run(state, 1, rng)) / len(pixels), limit
    if len(shape) == 2:
        strips = Strips(energy)
        strips.adapt(WarmUp(energy, [labels], [labels]))
        windows = len(strips.course.layout.columns)
        yield f"A pass of strips over {name}", nanoseconds(lambda: strips.run(state, 1, rng)) / (15 * windows), limit


if __name__ == "__main__":
    print("| Loop | ns a visited pixel | The limit | Times the limit |\n|---|---|---|---|")
    for shape in ((512, 512), (96, 96, 96)):
        for name, ours, limit in rows(shape):
            print(f"| {name} | {ours:.1f} | {limit:.1f} | {ours / limit:.0f} |")
