"""The cost of `save`, `load` and checkpoints, beside that of the run.

    python benchmarks/saving.py [SIDE of the volume, 256 by default]

The images are 16-bit blobs under noise as strong as their contrast. The simulations have run before `save` is timed.
"""

import sys
import tempfile
import time
import tracemalloc
from pathlib import Path

import numpy as np
import phantoms

import stochseg as ss
from stochseg.store.checkpoint import Checkpoint


def timed(job, *arguments, **options):
    started = time.perf_counter()
    return job(*arguments, **options), time.perf_counter() - started


def row(shape, folder):
    rng, writes, keep = np.random.default_rng(0), [], Checkpoint.keep
    image = phantoms.gaussian(rng, phantoms.blobs(rng, shape, shape[0] / 14), 1)
    image = np.clip(image * 2000 + 20000, 0, 65535).astype(np.uint16)
    Checkpoint.keep = lambda *given: writes.append(timed(keep, *given)[1])
    posterior, run = timed(ss.sample, image, rng=0, checkpoint=folder / "checkpoint")
    Checkpoint.keep = keep
    posterior.measure("volume", 2), posterior.labels
    save, load = timed(posterior.save, folder / "run.zarr")[1], timed(ss.load, folder / "run.zarr")[1]
    tracemalloc.start()
    posterior.save(folder / "again.zarr")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    sizes = [file.stat().st_size for file in (folder / "run.zarr").rglob("*") if file.is_file()]
    times = f"{run:.3f} | {sum(writes) / run:.1%} | {save:.3f} | {load:.3f}"
    disk = f"{len(sizes)} | {sum(sizes) / image.size:.1f} | {peak / 1e6:.1f}"
    return f"| {shape[0]}{'²³'[len(shape) - 2]} | {times} | {disk} |"


if __name__ == "__main__":
    side = int(sys.argv[1]) if len(sys.argv) > 1 else 256
    print(
        "| Image | sample, s | Of which checkpoints | save, s | load, s | Files | Bytes a pixel | Memory to save, MB |"
    )
    print("|---" * 8 + "|")
    for shape, is_shown in [((64, 64), 0), ((32,) * 3, 0), ((64, 64), 1), ((512, 512), 1), ((side,) * 3, 1)]:
        with tempfile.TemporaryDirectory() as folder:
            line = row(shape, Path(folder))
        if is_shown:  # the others compile
            print(line, flush=True)
