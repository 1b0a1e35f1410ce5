"""`load`: a saved run, model or audit."""

from pathlib import Path
from typing import TYPE_CHECKING

from stochseg.fitted.model import Model
from stochseg.measure.audit.result import Audit
from stochseg.results.posterior import Posterior
from stochseg.results.saved import read_scene
from stochseg.results.segmentation import Segmentation
from stochseg.store.archive import reading
from stochseg.store.json_files import AUDIT_FORMAT, MODEL_FORMAT
from stochseg.tiles.folder import is_tiled

if TYPE_CHECKING:
    from stochseg.tiles.result import TiledResult

_KINDS: dict[str, type[Posterior] | type[Segmentation]] = {"posterior": Posterior, "segmentation": Segmentation}


def load(path: str | Path) -> "Posterior | Segmentation | TiledResult | Model | Audit":
    """Open a run, a model or an audit that `save` wrote, in any release so far. It runs no code from the files.

    Parameters
    ----------
    path : str or Path
        The saved run, model or audit, or a folder of results that holds one as `run.zarr`.

    Returns
    -------
    Posterior, Segmentation, Model or Audit
        Whole and in memory, so the files may then be moved. The `output` of a run in tiles opens as it was returned,
        and is read only as needed.
    """
    path = Path(path).expanduser()
    for form, opened in ((MODEL_FORMAT, Model.from_entries), (AUDIT_FORMAT, Audit.from_entries)):
        try:
            if form.is_in(path):
                return opened(form.read(path))
        except ValueError as error:
            raise ValueError(f"{path}: {error}") from error
    path = path / "run.zarr" if (path / "run.zarr").exists() else path
    if is_tiled(path):
        from stochseg.tiles.result import load_tiled

        return load_tiled(path)
    with reading(path) as reader:
        return _KINDS[reader.facts["kind"]]._read(reader, read_scene(reader))
