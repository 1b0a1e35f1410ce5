"""The migration of manifest.json and settings.toml from format 1, which is done on reading."""

import hashlib
import json
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import msgspec

if TYPE_CHECKING:
    from stochseg.fitted.model import Model

ANY_CHANNELS = 0  # format 1 did not record for how many channels a model was chosen
_NOISE_ONLY = (
    "An earlier release measured this, so its intervals hold the noise alone, and are too narrow for most real "
    "images. To measure it again, add --overwrite."
)


@dataclass
class _ManifestContents:
    rows: list[dict[str, Any]] = field(default_factory=list)
    draws: list[list[float]] = field(default_factory=list)
    scene: str = ""
    ending: str = ""
    warnings: list[str] = field(default_factory=list)
    folders: dict[str, Any] | None = None


class _ModelTable(msgspec.Struct, forbid_unknown_fields=True):
    smoothness: float | None = None
    model: str = "auto"
    blur: tuple[float, ...] = ()
    spacing: tuple[float, ...] = ()
    under: str = ""  # the digest of the options under which they were made
    origin: str = ""  # that of the image that they were made for, and of the choices themselves


class _TaughtTable(msgspec.Struct, forbid_unknown_fields=True):
    ids: tuple[int, ...]
    looks: tuple[tuple[float, ...], ...]


def json_digest(*values: Any) -> str:
    """That of format 1. Manifests still know an image by it."""
    return hashlib.sha256(json.dumps(values, sort_keys=True, default=str).encode()).hexdigest()[:24]


def manifest_entries(saved: dict[str, Any]) -> dict[str, Any]:
    """It has no digest of run.zarr, which is therefore never taken to be unchanged, and never deleted."""
    old, entries = msgspec.convert(saved.get("contents", {}), _ManifestContents), saved | {"is_migrated": True}
    if old.folders is not None:
        entries["batch"] = {"inputs": old.folders}
    if old.rows:
        ndim = 3 if str(old.rows[0].get("unit")).endswith("^3") else 2
        sizes = {"volume": ndim, "diameter": 1}
        powers = {name + end: power for name, power in sizes.items() for end in ("", "_low", "_high")}
        entries["run"] = {
            "estimates": [row | {"draws": each, "raw": each} for row, each in zip(old.rows, old.draws, strict=True)],
            "description": old.scene,
            "ending": old.ending,
            "cautions": old.warnings + [_NOISE_ONLY] * (old.rows[0].get("low") is not None),
            "powers": powers | {f"centroid_{axis}": 1 for axis in range(ndim)},
        }
    return entries


def settings_models(
    tables: Any, taught_table: Any, options: dict[str, Any], problem: dict[str, Any], pixels: str
) -> tuple[list["Model"], str]:
    """The models of [model.2D], [model.3D] and [taught], and the image that they were fitted to, if that is known."""
    from stochseg.fitted.model import Model

    try:
        chosen = msgspec.convert(tables, dict[str, _ModelTable], strict=False)
        taught = msgspec.convert(taught_table, _TaughtTable | None, strict=False)
    except msgspec.ValidationError as error:
        raise ValueError(f"[model] or [taught] is damaged ({error}); put options under [options]") from error
    # The choices for a probability map, or under each image's own seeds, say too little to make a model of.
    is_usable = not options.keys() & {"probabilities", "seeds"}
    models, fitted_to = [], ""
    for ndim in (2, 3):
        old = chosen.get(f"{ndim}D", _ModelTable())
        old = old if is_usable and old.under in ("", json_digest(problem)) else _ModelTable()
        if old.smoothness is None and not taught:
            continue
        if pixels and old.origin in ("", json_digest(pixels, old.smoothness, old.model, old.blur)) and taught:
            fitted_to = pixels
        spacing = old.spacing or (1.0,) * ndim
        models.append(
            Model(
                ids=taught.ids if taught else tuple(range(1, 1 + options.get("regions", 2))),
                looks=taught.looks if taught else (),
                region_model=old.model,
                smoothness=old.smoothness,
                blur=old.blur if any(old.blur) else (0.0,) * len(spacing),
                ndim=ndim,
                channel_count=len(taught.looks[0]) // 2 if taught and taught.looks else int(any(old.blur)),
                spacing=spacing,
            )
        )
    return models, fitted_to
