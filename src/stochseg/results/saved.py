"""The parts of a result, to and from a saved run. Every name here is part of the format in docs/saving.md."""

import math
from dataclasses import asdict

import numpy as np

from stochseg.core.geometry import Geometry
from stochseg.energy.lattice import Lattice, named
from stochseg.fitted.scene import Scene
from stochseg.mcmc.diagnostics import Diagnostics
from stochseg.store.archive import Reader, Writer
from stochseg.store.choices import described, rebuilt
from stochseg.store.draws import restored, write_changes
from stochseg.uncertainty.quantity import Evidence
from stochseg.uncertainty.simulation import Simulation, Trial


def spatial_axes(scene: Scene) -> list[str]:
    """Not z, y and x, since the axes keep the order of the image's own file."""
    return [f"axis_{axis}" for axis in range(len(scene.lattice.shape))]


def write_scene(writer: Writer, scene: Scene) -> None:
    writer.facts |= {
        "shape": described(scene.lattice.shape),
        "spacing": described(scene.lattice.spacing),
        "unit": scene.unit,
        "geometry": scene.geometry and asdict(scene.geometry),
        "model": described(scene.model),
        "smoothness": float(scene.smoothness),
        "temperature": float(scene.temperature),
        "blur": described(scene.blur),
        "appearance": {name: described(choice) for name, choice in scene.appearance.items()},
        "cautions": list(scene.cautions),
    }
    writer.array("region", scene.ids, "region")
    if scene.pixels is not None:
        writer.array("image", scene.pixels, *spatial_axes(scene), "channel")
    if scene.gray is not None:
        writer.array("gray", scene.gray, *spatial_axes(scene))


def read_scene(reader: Reader) -> Scene:
    facts = reader.facts
    if facts["shape"] != facts["arrays"]["labels"]["shape"]:
        raise ValueError("its shape is not that of its labels")
    geometry = facts["geometry"]
    return Scene(
        lattice=Lattice(facts["shape"], facts["spacing"]),
        ids=reader.array("region"),
        unit=facts["unit"],
        model=rebuilt("model", facts["model"]),
        smoothness=facts["smoothness"],
        temperature=facts["temperature"],
        blur=tuple(facts["blur"]),
        gray=reader.array("gray") if "gray" in reader else None,
        cautions=tuple(facts["cautions"]),
        pixels=reader.array("image") if "image" in reader else None,
        appearance={name: rebuilt(name, choice) for name, choice in facts["appearance"].items()},
        geometry=geometry and Geometry(geometry["format"], geometry["affine"], geometry["header"]),
    )


def read_labels(reader: Reader, name: str, scene: Scene) -> np.ndarray:
    """An array of ids, as the kernels take it."""
    labels, flat = reader.array(name), np.zeros(scene.lattice.size, np.uint8)
    for label, region in enumerate(scene.ids, 1):
        np.copyto(scene.lattice.crop(flat), label, where=labels == region)
    return flat


def write_diagnostics(writer: Writer, diagnostics: Diagnostics) -> None:
    writer.facts["diagnostics"] = {
        "converged": diagnostics.converged,
        "rhat": {name: number(value) for name, value in diagnostics.rhat.items()},
        "ess": {name: number(value) for name, value in diagnostics.ess.items()},
        "map_ess": number(diagnostics.map_ess),
        "chains": int(diagnostics.chains),
        "draws": int(diagnostics.draws),
        "sweeps": int(diagnostics.sweeps),
        "started_apart": bool(diagnostics.started_apart),
    }


def read_diagnostics(reader: Reader) -> Diagnostics:
    facts = reader.facts["diagnostics"]
    rhat, ess = ({name: float(value) for name, value in facts[key].items()} for key in ("rhat", "ess"))
    counts = (facts[key] for key in ("chains", "draws", "sweeps", "started_apart"))
    return Diagnostics(rhat, ess, float(facts["map_ess"]), *counts)


def number(value: float) -> float | str:
    """JSON has no NaN or infinity, so they become text."""
    return float(value) if math.isfinite(value) else str(value)


def write_evidence(writer: Writer, scene: Scene, evidence: Evidence) -> None:
    draws, simulation, by_chain = evidence.draws, evidence.simulation, (len(evidence.draws.chains), -1)
    writer.facts |= {"calibrated": evidence.calibrated, "simulation": None}
    # Trials may still have to run. They come first, so that a process that is killed meanwhile leaves no files.
    if simulation is not None:
        writer.facts["simulation"] = {"flattened": simulation.is_flattened, "trials": _write_trials(writer, simulation)}
        writer.array("order", simulation.order.reshape(by_chain), "chain", "draw")
    writer.array("reference", named(scene.lattice.crop(draws.reference), scene.ids), *spatial_axes(scene))
    writer.array("ends", np.reshape(write_changes(writer, "changes", [draws]), by_chain), "chain", "draw")
    writer.array("sizes", evidence.sizes.astype(np.int64).reshape(*by_chain, len(scene.ids)), "chain", "draw", "region")


def _write_trials(writer: Writer, simulation: Simulation) -> list[dict[str, object]]:
    ends = iter(write_changes(writer, "trial_changes", [trial.draws for trial in simulation.trials]))
    return [
        {
            "truth": trial.truth,
            "ends": [next(ends) for _ in trial.sizes],
            "sizes": trial.sizes.astype(np.int64).tolist(),
            "unseen": trial.unseen.tolist(),
        }
        for trial in simulation.trials
    ]


def read_evidence(reader: Reader, scene: Scene) -> Evidence:
    ends, facts = reader.array("ends"), reader.facts["simulation"]
    edges = np.column_stack([np.append(0, ends[:-1, -1]), ends])
    draws = restored(scene.lattice, read_labels(reader, "reference", scene), scene.ids, reader.array("changes"), edges)
    sizes, simulation = reader.array("sizes").reshape(len(draws), -1).astype(float), None
    if facts is not None:
        trials, words, start = [], reader.array("trial_changes"), 0
        for trial in facts["trials"]:
            edges, start = np.array([[start, *trial["ends"]]]), trial["ends"][-1]
            own = restored(scene.lattice, draws.flat(trial["truth"]), scene.ids, words, edges)
            trials.append(Trial(trial["truth"], own, np.array(trial["sizes"], float), np.array(trial["unseen"])))
        simulation = Simulation.finished(draws, trials, reader.array("order").ravel(), facts["flattened"])
    return Evidence(draws, sizes, simulation, reader.facts["calibrated"])
