"""Time and memory of large volumes, and what tiles change.

    python benchmarks/large.py memory      # in memory, from 64³ to 512³
    python benchmarks/large.py cases       # bytes a voxel with three regions and with blur
    python benchmarks/large.py capped      # 768³ from disk, under a 2 GiB cap
    python benchmarks/large.py agreement   # tiled against untiled
    python benchmarks/large.py workers     # one worker against two

Each takes `--sides`. Volumes are 16-bit, with a contrast of 8000. Every measured run has a process of its own, and
compiles its kernels on a small crop first. Peak memory is the resident size, so this needs Linux.
"""

import argparse
import math
import multiprocessing
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from pathlib import Path

import numpy as np
import phantoms
import zarr
from scipy import ndimage

import stochseg as ss

PERIOD = 136  # of the truth, which is in step with no tile; the noise never repeats
CASES = {  # regions, noise and blur
    "sharp": (2, 0.6, 0),
    "three regions": (3, 0.4, 0),
    "blur": (2, 0.25, 1.2),
    "three regions, blur": (3, 0.2, 1.2),
}


@cache
def period(case):
    regions, _, blur = CASES[case]
    make = phantoms.blobs if regions == 2 else phantoms.three_phases
    truth = make(np.random.default_rng(0), (PERIOD,) * 3, size=10)
    return truth, ndimage.gaussian_filter(truth.astype(np.float32), blur, mode="wrap")


def slabs(case, side):
    """A few slices at a time: their place, their truth and their signal."""
    for start in range(0, side, 32):
        rows = slice(start, min(start + 32, side))
        index = np.ix_(np.arange(side)[rows] % PERIOD, *[np.arange(side) % PERIOD] * 2)
        yield rows, *(each[index] for each in period(case))


def write_volume(folder, case, side):
    path, rng = Path(folder) / f"{case} {side}.zarr", np.random.default_rng(side)
    volume = zarr.create_array(path, shape=(side,) * 3, chunks=(32, 128, 128), dtype="uint16", compressors=None)
    for rows, _, signal in slabs(case, side):
        signal += CASES[case][1] * rng.standard_normal(signal.shape, np.float32)
        volume[rows] = (signal * 8000 + 20000).clip(0, 65535)
    return path


def against_truth(labels, case, side):
    """The share of wrong voxels, and the true fraction of region 2."""
    sums = [((np.asarray(labels[rows]) != truth).sum(), (truth == 2).sum()) for rows, truth, _ in slabs(case, side)]
    return np.sum(sums, 0) / side**3


def peak():
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) * 1024


def apart(function, *arguments, **options):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments, **options).result()


def warm_up(path, solve, case, **options):
    result = solve(zarr.open(path)[:40, :40, :40], regions=CASES[case][0], rng=0, **options)
    result.measure("volume", 2)


def in_memory(path, solve, case, **options):
    """Seconds, bytes a voxel at the peak and after the first interval, and the share of wrong voxels."""
    volume = zarr.open(path)[:]
    warm_up(path, solve, case, **options)
    Path("/proc/self/clear_refs").write_text("5")  # forgets the peak so far
    before, start = peak(), time.perf_counter()
    result = solve(volume, regions=CASES[case][0], rng=0, **options)
    getattr(result, "probability", None)
    seconds, highest = time.perf_counter() - start, peak()
    if options:
        result.measure("volume", 2)
    sizes = [(each - before) / volume.size for each in (highest, peak())]
    return seconds, *sizes, against_truth(result.labels, case, len(volume))[0]


def memory(folder, sides):
    print(
        "| Volume | sample, s | µs a voxel | Bytes a voxel | Wrong | segment, s | µs a voxel | Bytes a voxel | Wrong |"
    )
    for side in sides or (64, 128, 256, 512):
        path, cells = write_volume(folder, "sharp", side), []
        for solve in (ss.sample, ss.segment):
            seconds, size, _, wrong = apart(in_memory, path, solve, "sharp")
            cells += [f"{seconds:.3g}", f"{seconds / side**3 * 1e6:.2f}", f"{size:.1f}", f"{wrong:.2%}"]
        print(f"| {side}³ | {' | '.join(cells)} |", flush=True)


def cases(folder, sides):
    """With few draws, since those add little."""
    side = sides[0] if sides else 130
    print(f"| Bytes a voxel at {side}³ | segment | sample | sample and an interval |")
    for case in CASES:
        path = write_volume(folder, case, side)
        sizes = apart(in_memory, path, ss.segment, case)[1], *apart(in_memory, path, ss.sample, case, draws=4)[1:3]
        print(f"| {case} | {' | '.join(f'{size:.1f}' for size in sizes)} |", flush=True)


def in_tiles(path, output, cap=None, **options):
    """Seconds in all and for the tiles alone, and the peak in bytes."""
    if cap:
        resource.setrlimit(resource.RLIMIT_DATA, (cap, cap))
    warm_up(path, ss.sample, "sharp", output=f"{output}.warm")
    start, stages = time.perf_counter(), {}

    def note(progress):
        stages.setdefault(progress.stage, time.perf_counter())

    ss.sample(ss.read(path), output=output, rng=0, callback=note, **options).measure("fraction", 2)
    return time.perf_counter() - start, time.perf_counter() - stages["tiles"], peak()


def capped(folder, sides):
    side, output = sides[0] if sides else 768, Path(folder) / "run.zarr"
    seconds, of_tiles, highest = apart(in_tiles, write_volume(folder, "sharp", side), output, 2**31, workers=2)
    result, disk = ss.load(output), sum(each.stat().st_size for each in output.rglob("*"))
    wrong, true = against_truth(result.labels, "sharp", side)
    print(f"{side}³ under a 2 GiB cap: {seconds:.0f} s, of which tiles {of_tiles:.0f}; peak {highest / 2**30:.2f} GiB")
    print(f"{disk / side**3:.1f} bytes a voxel on disk; {wrong:.2%} wrong; true fraction {true:.5f}")
    print(result.measure("fraction", 2), result.tiling_note, result.diagnostics, sep="\n")
    hours = of_tiles * 2 * (2000 / side) ** 3 / 3600
    print(f"Estimate for 2000³: {hours:.1f} core-hours of tiles, or {hours * 60 / 128:.0f} min on 128 cores")


def workers(folder, sides):
    from distributed import Client, LocalCluster

    side = sides[0] if sides else 256
    path, tile, results = write_volume(folder, "sharp", side), math.ceil(side / 2), []
    print(f"| {side}³ in 8 tiles | In all, s | Tiles, s | Same draws |")

    def row(name, **options):
        output = Path(folder) / f"{name}.zarr"
        seconds, of_tiles, _ = apart(in_tiles, path, output, tile=tile, **options)
        results.append(ss.load(output).measure("volume", 2).draws)
        print(f"| {name} | {seconds:.1f} | {of_tiles:.1f} | {np.array_equal(results[0], results[-1])} |", flush=True)

    row("1 thread", workers=1)
    row("2 threads", workers=2)
    cluster = LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)
    with cluster, Client(cluster) as client:
        client.run(warm_up, path, ss.sample, "sharp")
        row("2 processes", scheduler=cluster.scheduler_address)


def agreement(folder, sides):
    """Two untiled runs differ too, by chance, so the seams are set against the rest of the same pair."""
    side = sides[0] if sides else 144
    tile = math.ceil(side / 2)
    near = abs(np.arange(side) - tile + 0.5) < 2
    seams = near[:, None, None] | near[:, None] | near
    for case in ("sharp", "blur"):
        path = write_volume(folder, case, side)
        tiled = ss.sample(ss.read(path), output=Path(folder) / f"{case}.zarr", tile=tile, rng=0)
        whole = ss.sample(ss.read(path), rng=0)
        (wrong, true), (untiled, _) = (against_truth(each.labels, case, side) for each in (tiled, whole))
        first, second = np.asarray(tiled.probability[1]), whole.probability[1]
        doubtful = abs(first + second - 1) < 0.9
        gaps = [np.sqrt(np.mean((first - second)[doubtful & where] ** 2)) for where in (seams, ~seams)]
        print(
            f"{case}, {side}³ in 8 tiles: converged {tiled.converged} and {whole.converged}; true fraction {true:.5f}"
        )
        print(f"  wrong voxels: {wrong:.3%} tiled, {untiled:.3%} untiled")
        print(f"  labels that differ: {np.mean(np.asarray(tiled.labels) != whole.labels):.3%}")
        print(f"  rms change of doubtful probabilities: {gaps[0]:.3f} within 2 of a seam, {gaps[1]:.3f} elsewhere")
        for quantity in ("fraction", "surface", "intensity", "count", "connected"):
            print(f"  tiled   {tiled.measure(quantity, 2)}\n  untiled {whole.measure(quantity, 2)}", flush=True)


if __name__ == "__main__":
    parts = {each.__name__: each for each in (memory, cases, capped, agreement, workers)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--sides", type=int, nargs="+")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        parts[given.part](scratch, given.sides)
