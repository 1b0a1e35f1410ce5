"""The parts of a result, to and from a saved run. Every name here is part of the format in docs/saving.md."""

import math
from dataclasses import asdict, replace

import numpy as np

from stochseg.core.geometry import Geometry
from stochseg.core.image import checked_spacing
from stochseg.energy.lattice import Lattice, named, ranks
from stochseg.fitted.model import Model
from stochseg.fitted.scene import Scene
from stochseg.fitting.numbering import region_looks
from stochseg.mcmc.diagnostics import Diagnostics
from stochseg.store.archive import ArchiveReader, ArchiveWriter
from stochseg.store.choices import described, rebuilt
from stochseg.store.draws import restored, write_changes
from stochseg.uncertainty.quantity import Evidence, ExactDraws
from stochseg.uncertainty.simulation import Simulation
from stochseg.uncertainty.trial import Trial


def spatial_axes(scene: Scene) -> list[str]:
    """Not z, y and x, since the axes keep the order of the image's own file."""
    return [f"axis_{axis}" for axis in range(len(scene.lattice.shape))]


def write_scene(writer: ArchiveWriter, scene: Scene) -> None:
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
        "background": int(scene.ids[scene.background_label - 1]),
        "fitted": scene.fitted.entries(),
    }
    writer.array("region", scene.ids, "region")
    if scene.pixels is not None:
        writer.array("image", scene.pixels, *spatial_axes(scene), "channel")
    if scene.gray is not None:
        writer.array("gray", scene.gray, *spatial_axes(scene))
    if scene.numbers is not None:
        writer.array("numbers", scene.numbers, *spatial_axes(scene))


def read_scene(reader: ArchiveReader) -> Scene:
    facts = reader.facts
    if facts["shape"] != facts["arrays"]["labels"]["shape"]:
        raise ValueError("its shape is not that of its labels")
    ids = reader.array("region")
    if ids.ndim != 1 or ids.dtype.kind not in "iu" or len(facts["blur"]) != len(facts["shape"]):
        raise ValueError("its regions or its blur are not of the right kind")
    scene = Scene(
        lattice=Lattice(facts["shape"], checked_spacing(facts["spacing"], len(facts["shape"]))),
        ids=ids,
        background_label=1 + ids.tolist().index(facts.get("background") or ids[0]),
        unit=facts["unit"],
        model=rebuilt("model", facts["model"]),
        smoothness=facts["smoothness"],
        temperature=facts["temperature"],
        blur=facts["blur"],
        gray=reader.array("gray") if "gray" in reader else None,
        cautions=facts["cautions"],
        pixels=reader.array("image") if "image" in reader else None,
        appearance={name: rebuilt(name, choice) for name, choice in facts["appearance"].items()},
        geometry=Geometry(**facts["geometry"]) if facts["geometry"] else None,
        numbers=reader.array("numbers") if "numbers" in reader else None,
    )
    return replace(
        scene, settled=Model.from_entries(facts["fitted"]) if "fitted" in facts else _implied_model(reader, scene)
    )


def _implied_model(reader: ArchiveReader, scene: Scene) -> Model:
    """Of a run that holds none. Ids that do not count up from 1 came from seeds, and its labels show their looks."""
    if scene.pixels is None or scene.ids[-1] == len(scene.ids):
        return scene.choices()
    pixels = scene.pixels[..., np.ravel(scene.fitted.channels or range(scene.channels))]
    return scene.choices(region_looks([(pixels, ranks(reader.array("labels"), scene.ids))], len(scene.ids)))


def read_labels(reader: ArchiveReader, name: str, scene: Scene) -> np.ndarray:
    """An array of ids, as the kernels take it."""
    labels, flat = reader.array(name), np.zeros(scene.lattice.size, np.uint8)
    for label, region in enumerate(scene.ids, 1):
        np.copyto(scene.lattice.crop(flat), label, where=labels == region)
    return flat


def write_diagnostics(writer: ArchiveWriter, diagnostics: Diagnostics) -> None:
    writer.facts["diagnostics"] = {
        "converged": diagnostics.converged,
        "rhat": {name: number(value) for name, value in diagnostics.rhat.items()},
        "ess": {name: number(value) for name, value in diagnostics.ess.items()},
        "map_ess": number(diagnostics.map_ess),
        "chains": int(diagnostics.chains),
        "draws": int(diagnostics.draws),
        "sweeps": int(diagnostics.sweeps),
        "started_apart": bool(diagnostics.started_apart),
        "tolerance": float(diagnostics.tolerance),
    }


def read_diagnostics(reader: ArchiveReader) -> Diagnostics:
    facts = reader.facts["diagnostics"]
    rhat, ess = ({name: float(value) for name, value in facts[key].items()} for key in ("rhat", "ess"))
    counts = (facts[key] for key in ("chains", "draws", "sweeps", "started_apart"))
    return Diagnostics(rhat, ess, float(facts["map_ess"]), *counts, tolerance=facts.get("tolerance", 0.0))


def number(value: float) -> float | str:
    """JSON has no NaN or infinity, so they become text."""
    return float(value) if math.isfinite(value) else str(value)


def write_evidence(writer: ArchiveWriter, scene: Scene, evidence: Evidence) -> None:
    draws, simulation, by_chain = evidence.draws, evidence.simulation, (len(evidence.draws.chains), -1)
    writer.facts |= {"calibrated": evidence.calibrated, "simulation": None, "definition": evidence.definition}
    writer.facts["stuck"] = evidence.is_stuck
    # Trials may still have to run. They come first, so that a process that is killed meanwhile leaves no files.
    if simulation is not None:
        writer.facts["simulation"] = {"flattened": simulation.is_flattened, "trials": _write_trials(writer, simulation)}
        writer.array("order", simulation.order.reshape(by_chain), "chain", "draw")
    writer.array("reference", named(scene.lattice.crop(draws.reference), scene.ids), *spatial_axes(scene))
    writer.array("ends", np.reshape(write_changes(writer, "changes", [draws]), by_chain), "chain", "draw")
    writer.array("sizes", evidence.sizes.astype(np.int64).reshape(*by_chain, len(scene.ids)), "chain", "draw", "region")
    if (exact := evidence.exact) is not None:
        ends = write_changes(writer, "exact_changes", [exact.draws])
        writer.facts["exact"] = {"ends": ends, "sizes": exact.sizes.astype(np.int64).tolist()}


def _write_trials(writer: ArchiveWriter, simulation: Simulation) -> list[dict[str, object]]:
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


def read_evidence(reader: ArchiveReader, scene: Scene) -> Evidence:
    ends, facts = reader.array("ends"), reader.facts["simulation"]
    edges = np.column_stack([np.append(0, ends[:-1, -1]), ends])
    draws = restored(scene.lattice, read_labels(reader, "reference", scene), scene.ids, reader.array("changes"), edges)
    sizes, simulation = reader.array("sizes").reshape(len(draws), -1).astype(float), None
    exact = None
    if kept := reader.facts.get("exact"):
        edges = np.array([[0, *kept["ends"]]])
        unmoved = restored(scene.lattice, draws.reference, scene.ids, reader.array("exact_changes"), edges)
        exact = ExactDraws(unmoved, np.array(kept["sizes"], float))
    if facts is not None:
        truths, trials, words, start = exact.draws if exact else draws, [], reader.array("trial_changes"), 0
        for trial in facts["trials"]:
            edges, start = np.array([[start, *trial["ends"]]]), trial["ends"][-1]
            own = restored(scene.lattice, truths.flat(trial["truth"]), scene.ids, words, edges)
            trials.append(Trial(trial["truth"], own, np.array(trial["sizes"], float), np.array(trial["unseen"])))
        simulation = Simulation.finished(truths, trials, reader.array("order").ravel(), facts["flattened"])
    definition, is_stuck = reader.facts.get("definition"), reader.facts.get("stuck", False)
    return Evidence(draws, sizes, simulation, reader.facts["calibrated"], exact, definition, is_stuck)
