"""`load`: a saved run."""

from pathlib import Path
from typing import TYPE_CHECKING

from stochseg.results.posterior import Posterior
from stochseg.results.saved import read_scene
from stochseg.results.segmentation import Segmentation
from stochseg.store.archive import reading
from stochseg.tiles.folder import is_tiled

if TYPE_CHECKING:
    from stochseg.tiles.result import Tiled

_KINDS: dict[str, type[Posterior] | type[Segmentation]] = {"posterior": Posterior, "segmentation": Segmentation}


def load(path: str | Path) -> "Posterior | Segmentation | Tiled":
    """Open a run that `save` wrote, with this release or an earlier one. It runs no code from the files.

    Parameters
    ----------
    path : str or Path
        The saved run, or a folder of results that holds one as `run.zarr`.

    Returns
    -------
    Posterior or Segmentation
        Whole and in memory, so the files may then be moved. The `output` of a run in tiles opens as it was returned,
        and is read only as needed.
    """
    path = Path(path).expanduser()
    path = path / "run.zarr" if (path / "run.zarr").exists() else path
    if is_tiled(path):
        from stochseg.tiles.result import load_tiled

        return load_tiled(path)
    with reading(path) as reader:
        return _KINDS[reader.facts["kind"]]._read(reader, read_scene(reader))
