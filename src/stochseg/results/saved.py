"""The parts of a result, to and from a saved run. Every name here is part of the format in docs/saving.md."""

import math

import numpy as np

from stochseg.energy.lattice import named
from stochseg.fitted.scene import Scene
from stochseg.mcmc.diagnostics import Diagnostics
from stochseg.results.saved_scene import spatial_axes
from stochseg.store.archive import Reader, Writer
from stochseg.store.draws import restored, write_changes
from stochseg.uncertainty.quantity import Evidence, ExactDraws
from stochseg.uncertainty.simulation import Simulation
from stochseg.uncertainty.trial import Trial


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
        "tolerance": float(diagnostics.tolerance),
    }


def read_diagnostics(reader: Reader) -> Diagnostics:
    facts = reader.facts["diagnostics"]
    rhat, ess = ({name: float(value) for name, value in facts[key].items()} for key in ("rhat", "ess"))
    counts = (facts[key] for key in ("chains", "draws", "sweeps", "started_apart"))
    return Diagnostics(rhat, ess, float(facts["map_ess"]), *counts, tolerance=facts.get("tolerance", 0.0))


def number(value: float) -> float | str:
    """JSON has no NaN or infinity, so they become text."""
    return float(value) if math.isfinite(value) else str(value)


def write_evidence(writer: Writer, scene: Scene, evidence: Evidence) -> None:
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
