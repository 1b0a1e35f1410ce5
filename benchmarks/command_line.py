"""The command line's speed, beside a script that imports scikit-image and runs chan_vese on the same file.

python benchmarks/command_line.py [REPEATS]
"""

import os
import resource
import subprocess
import sys
import tempfile
import time
from itertools import count
from pathlib import Path

import numpy as np
from PIL import Image

PEER = (
    "import sys; from skimage import io; from skimage.segmentation import chan_vese; chan_vese(io.imread(sys.argv[1]))"
)
BATCH = 24


def write_discs(path: Path, side: int, seed: int) -> Path:
    rng = np.random.default_rng(seed)
    centres = rng.uniform(0, side, (6, 2, 1, 1))
    inside = (np.linalg.norm(np.indices((side, side)) - centres, axis=1) < side / 9).any(0)
    path.parent.mkdir(exist_ok=True)
    Image.fromarray(rng.normal(80 + 80 * inside, 25).clip(0, 255).astype(np.uint8)).save(path)
    return path


def seconds(words: list) -> tuple[float, float]:
    """On the clock, and of CPU in the process and its workers."""
    before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    subprocess.run([sys.executable, *map(str, words)], check=True, capture_output=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.perf_counter() - start, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def main(folder: Path, repeats: int) -> None:
    # An installed program has its bytecode compiled.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    os.environ.setdefault("PYTHONPYCACHEPREFIX", str(folder / "bytecode"))
    outputs = (folder / f"out{number}" for number in count())

    def row(title: str, words: list, peer: float | None = None, is_fresh: bool = True) -> float:
        """The median of warm runs."""
        runs = [seconds([*words, "-o", next(outputs)] if is_fresh else words) for _ in range(1 + repeats)]
        clock, cpu = np.median(runs[1:], axis=0)
        print(f"| {title} | {clock:.2f} s | {cpu:.2f} s | {f'{clock / peer:.2f}' if peer else ''} |", flush=True)
        return clock

    command = ["-m", "stochseg"]
    print("| | Time | CPU | Over the script's time |\n|---|---|---|---|")
    row("`stochseg --help`", [*command, "--help"], is_fresh=False)
    row("`stochseg sample --help`", [*command, "sample", "--help"], is_fresh=False)
    peers = {}
    for side in (128, 256):
        image = write_discs(folder / f"{side}.png", side, 0)
        peers[side] = row(f"The script, {side}²", ["-c", PEER, image], is_fresh=False)
        for name in ("sample", "segment"):
            row(f"`{name}`, {side}²", [*command, name, image, "--rng", 0], peers[side])
    for seed in range(BATCH):
        write_discs(folder / "batch" / f"{seed}.png", 256, seed)
    batch = [*command, "sample", folder / "batch", "--rng", 0]
    row(f"`sample`, {BATCH} images of 256², one worker", [*batch, "--workers", 1], BATCH * peers[256])
    row("The same on all cores", batch, BATCH * peers[256])
    row("The same again, with nothing left to do", [*batch, "-o", folder / "done"], is_fresh=False)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        main(Path(name), int(sys.argv[1]) if sys.argv[1:] else 5)
