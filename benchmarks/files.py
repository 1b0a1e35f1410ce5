"""Each reader and writer against the bare call of its library: python benchmarks/files.py [--side 256]"""

import argparse
import tempfile
import time
from functools import partial
from pathlib import Path

import h5py
import nibabel
import numpy as np
import SimpleITK
import tifffile
import zarr
from PIL import Image
from scipy.ndimage import gaussian_filter

import stochseg as ss
from stochseg.files.formats import write_image


def milliseconds(call, repeats):
    """The least CPU time, after one call that pays for imports."""
    call()
    times = []
    for _ in range(repeats):
        start = time.process_time()
        call()
        times.append(time.process_time() - start)
    return 1000 * min(times)


def write_itk(path, data):
    SimpleITK.WriteImage(SimpleITK.GetImageFromArray(data), path, useCompression=True)


def read_itk(path):
    return SimpleITK.GetArrayFromImage(SimpleITK.ReadImage(path))


def write_series(folder, data):
    folder.mkdir()
    writer = SimpleITK.ImageFileWriter()
    writer.KeepOriginalImageUIDOn()
    for z, plane in enumerate(data):
        image = SimpleITK.GetImageFromArray(plane)
        tags = {"0008|0060": "CT", "0008|0018": f"1.2.3.{z}", "0020|000e": "1.2.3", "0020|0032": f"0\\0\\{z}"}
        for tag, value in tags.items():
            image.SetMetaData(tag, value)
        writer.SetFileName(str(folder / f"{z}.dcm"))
        writer.Execute(image)


def read_series(folder):
    return read_itk(SimpleITK.ImageSeriesReader.GetGDCMSeriesFileNames(str(folder)))


def write_slices(folder, data):
    folder.mkdir()
    for z, plane in enumerate(data):
        tifffile.imwrite(folder / f"{z:04}.tif", plane)


def write_picture(path, data):
    Image.fromarray((data.reshape(-1, data.shape[-1] * 8) >> 4).astype(np.uint8)).save(path)


def write_hdf5(path, data):
    with h5py.File(path, "w") as file:
        file["data"] = data


def read_hdf5(path):
    with h5py.File(path) as file:
        return file["data"][...]


# Name, the library's writer and reader, and whether results are written in this format.
CASES = [
    *((f"a.{kind}", write_picture, lambda path: np.asarray(Image.open(path)), False) for kind in ("png", "jpg", "bmp")),
    ("plain.tif", tifffile.imwrite, tifffile.imread, False),
    ("a.tif", partial(tifffile.imwrite, compression="zlib"), tifffile.imread, True),
    (
        "a.nii.gz",
        lambda path, data: nibabel.Nifti1Image(data, np.eye(4)).to_filename(path),
        lambda path: np.asarray(nibabel.load(path).dataobj),
        True,
    ),
    ("a.nrrd", write_itk, read_itk, True),
    ("a.mha", write_itk, read_itk, True),
    ("dicom", write_series, read_series, False),
    ("slices", write_slices, lambda folder: np.stack([tifffile.imread(p) for p in sorted(folder.iterdir())]), False),
    ("a.npy", np.save, np.load, False),
    ("a.h5", write_hdf5, read_hdf5, False),
    ("a.zarr", lambda path, data: zarr.create_array(path, data=data), lambda path: zarr.open(path)[...], False),
]


def rows(side, repeats):
    rng = np.random.default_rng(0)
    labels = 1 + (gaussian_filter(rng.standard_normal((side,) * 3, np.float32), 3) > 0).astype(np.uint8)
    volume = (labels * np.uint16(1000) + rng.integers(0, 200, labels.shape, np.uint16)).astype(np.uint16)
    for name, write, read, is_written in CASES:
        with tempfile.TemporaryDirectory() as folder:
            write(path := Path(folder, name), volume)
            calls = [lambda path=path: np.asarray(ss.read(path).data), partial(read, path)]
            if is_written:
                image = ss.read(path)
                calls += [
                    partial(write_image, Path(folder, "out"), labels, image.spacing, image.unit, image.geometry),
                    partial(write, Path(folder, f"bare-{name}"), labels),
                ]
            cells = [f"{milliseconds(call, repeats):.1f}" for call in calls]
        yield f"| {name.removeprefix('a')} | {side}³ | {' | '.join([*cells, '', ''][:4])} |"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--side", type=int, default=256, help="of the large volume; a multiple of 8")
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    print("| File | Voxels | `read`, ms | Library | Writing labels, ms | Library |\n|---|---|---|---|---|---|")
    for side in (32, arguments.side):
        print(*rows(side, arguments.repeats), sep="\n")
