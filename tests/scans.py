"""Small files in the formats of scanners, written without stochseg."""

import struct

import nibabel
import numpy as np
import SimpleITK
from scipy.spatial.transform import Rotation

VOLUME = np.random.default_rng(0).integers(0, 4000, (5, 12, 17)).astype(np.int16)  # (z, y, x)
TURN = Rotation.from_euler("xyz", (20, -35, 50), degrees=True).as_matrix()
CT = "1.2.840.10008.5.1.4.1.1.2"


def element(tag, kind, value):
    """One DICOM element, in explicit little-endian form."""
    if kind in ("US", "UL"):
        value = struct.pack("<H" if kind == "US" else "<I", value)
    elif not isinstance(value, bytes):
        value = "\\".join(f"{v:.9g}" if isinstance(v, float) else str(v) for v in np.ravel(value).tolist()).encode()
    value += (b"\0" if kind == "UI" else b" ") * (len(value) % 2)
    length = struct.pack("<HI", 0, len(value)) if kind in ("OB", "OW", "SQ") else struct.pack("<H", len(value))
    return struct.pack("<HH", tag >> 16, tag & 0xFFFF) + kind.encode() + length + value


def write_dicom(path, pixels, position=(0, 0, 0), number=1, series=1, turn=None, storage=CT, more=None):
    """Rows are 0.7 mm apart, and columns 0.5 mm."""
    uid = f"1.2.3.{series}.{number}"
    tags = (
        {
            0x00080016: ("UI", storage),
            0x00080018: ("UI", uid),
            0x0008103E: ("LO", f"series {series}"),
            0x00180050: ("DS", 9),  # slice thickness is not the step
            0x0020000E: ("UI", f"1.2.3.{series}"),
            0x00200013: ("IS", number),
            0x00200032: ("DS", np.array(position, float)),
            0x00200037: ("DS", (np.eye(3) if turn is None else turn).T[:2]),
            0x00280002: ("US", 1),
            0x00280004: ("CS", "MONOCHROME2"),
            0x00280010: ("US", pixels.shape[-2]),
            0x00280011: ("US", pixels.shape[-1]),
            0x00280030: ("DS", (0.7, 0.5)),
            0x00280100: ("US", 16),
            0x00280101: ("US", 16),
            0x00280102: ("US", 15),
            0x00280103: ("US", int(pixels.dtype.kind == "i")),
            0x7FE00010: ("OW", pixels.tobytes()),
        }
        | (more or {})
    )
    meta = element(0x20001, "OB", b"\0\1") + element(0x20002, "UI", storage) + element(0x20003, "UI", uid)
    meta += element(0x20010, "UI", "1.2.840.10008.1.2.1")
    body = b"".join(element(tag, *tags[tag]) for tag in sorted(tags) if tags[tag])
    path.write_bytes(bytes(128) + b"DICM" + element(0x20000, "UL", len(meta)) + meta + body)
    return path


def write_series(folder, volume=VOLUME, step=None, turn=TURN):
    """With no suffixes, and with names and numbers that run against the positions."""
    folder.mkdir(exist_ok=True)
    step = 2 * turn[:, 2] if step is None else np.array(step)
    for z, plane in enumerate(volume):
        write_dicom(folder / f"IM{z * 3 % len(volume)}_{z}", plane, (10, -20, 30) + z * step, 99 - z, turn=turn)
    return folder


def oblique(volume=VOLUME):
    """The ITK image that `write_series` stands for."""
    image = SimpleITK.GetImageFromArray(volume)
    image.SetSpacing((0.5, 0.7, 2))
    image.SetOrigin((10, -20, 30))
    image.SetDirection(TURN.ravel())
    return image


def write_itk(path, image=None, packed=False):
    SimpleITK.WriteImage(oblique() if image is None else image, str(path), packed)
    return path


def write_nifti(path, data, affine=None):
    nibabel.Nifti1Image(data, np.diag([0.5, 0.7, 2, 1]) if affine is None else affine).to_filename(path)
    return path


def corners(image):
    """Where an ITK image's first voxel lies, and its last along each axis."""
    ends = np.vstack([np.zeros(image.GetDimension()), np.diag(image.GetSize())])
    return np.array([image.TransformContinuousIndexToPhysicalPoint(end.tolist()) for end in ends])
