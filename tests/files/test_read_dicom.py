"""DICOM's ways to state values, sizes and the order of frames."""

import imagecodecs
import numpy as np
import pytest
from pydicom import Dataset, uid
from pydicom.encaps import encapsulate

import stochseg as ss
from stochseg.files.read import images_of

FRAMES = np.random.default_rng(0).integers(0, 4000, (6, 12, 17), np.uint16)
AXIAL = [1, 0, 0, 0, 1, 0]


def item(**fields):
    dataset = Dataset()
    dataset.update(fields)
    return dataset


def written(path, pixels, kind="MONOCHROME2", packed=None, **fields):
    dataset = item(SOPClassUID=uid.CTImageStorage, SOPInstanceUID="1.2.3", SeriesInstanceUID="1.2")
    dataset.set_pixel_data(pixels, kind, 8 * pixels.itemsize, generate_instance_uid=False)
    dataset.update(fields)
    if packed:
        dataset.file_meta.TransferSyntaxUID, dataset.PixelData = packed[0], encapsulate([packed[1]])
    dataset.save_as(path, enforce_file_format=True)
    return path


def enhanced(path, groups):
    shared = item(PixelMeasuresSequence=[item(PixelSpacing=[0.7, 0.5])])
    own = [item(**{name: [item(**fields)] for name, fields in each.items()}) for each in groups]
    return written(path, FRAMES, SharedFunctionalGroupsSequence=[shared], PerFrameFunctionalGroupsSequence=own)


def at(z, x=0):
    return {"PlanePositionSequence": {"ImagePositionPatient": [x, 0, z]}}


@pytest.mark.parametrize("lazy", [False, True])
def test_frames_go_by_place_and_time_each_with_its_rescale(tmp_path, lazy):
    places = [(1, 2), (0, 0), (1, 0), (0, 2), (1, 1), (0, 1)]
    groups = [
        at(3 * z)
        | {"FrameContentSequence": {"TemporalPositionIndex": time + 1}}
        | {"PixelValueTransformationSequence": {"RescaleSlope": 0.5 + frame, "RescaleIntercept": -9}}
        for frame, (time, z) in enumerate(places)
    ]
    image = ss.read(enhanced(tmp_path / "a.dcm", groups), lazy=lazy)
    for frame, place in enumerate(places):
        assert np.array_equal(np.asarray(image.data[place]), FRAMES[frame] * (0.5 + frame) - 9)
    assert image.spacing == (3, 0.7, 0.5)


def test_stacks_and_series_are_images_of_their_own(tmp_path):
    path = enhanced(
        tmp_path / "a.dcm", [at(n // 2) | {"FrameContentSequence": {"StackID": str(n % 2)}} for n in range(6)]
    )
    written(tmp_path / "b.dcm", FRAMES[0], SeriesInstanceUID="1.3", SeriesDescription="scout")
    assert np.array_equal(ss.read(images_of(path)[1]), FRAMES[1::2])
    assert np.array_equal(ss.read(tmp_path / "scout"), FRAMES[0])
    assert len(images_of(tmp_path)) == 3


def test_tiles_and_mosaics_are_neither_slices_nor_time(tmp_path):
    with pytest.raises(ValueError, match="side by side in one plane"):
        ss.read(enhanced(tmp_path / "a.dcm", [at(0, 9 * n) for n in range(6)]))
    with pytest.raises(ValueError, match=r"mosaic.*dcm2niix"):
        ss.read(written(tmp_path / "b.dcm", FRAMES[0], ImageType=["ORIGINAL", "PRIMARY", "MOSAIC"]))


@pytest.mark.parametrize("is_placed", [False, True])
def test_slices_that_share_a_uid_are_all_kept(tmp_path, is_placed):
    for z, plane in enumerate(FRAMES):
        written(tmp_path / f"{z}.dcm", plane, **({"ImagePositionPatient": [0, 0, z]} if is_placed else {}))
    image = ss.read(tmp_path)
    assert np.array_equal(image, FRAMES)
    assert (image.time_axis, image.unit) == (None, None)


def test_the_slices_of_a_folder_may_each_hold_many_frames(tmp_path):
    for time in (0, 1):
        enhanced(
            tmp_path / f"{1 - time}.dcm",
            [
                at(z if time else 5 - z) | {"FrameContentSequence": {"TemporalPositionIndex": time + 1}}
                for z in range(6)
            ],
        )
    assert np.array_equal(ss.read(tmp_path), [FRAMES[::-1], FRAMES])


REGION = item(PhysicalUnitsXDirection=3, PhysicalUnitsYDirection=3, PhysicalDeltaY=0.07, PhysicalDeltaX=0.05)


@pytest.mark.parametrize(
    "fields",
    [
        {"PixelSpacing": [0.7, 0.5], "SliceThickness": 2},
        {"PixelSpacing": [0.7, 0.5], "SliceThickness": 9, "SpacingBetweenSlices": 2},
        {"ImagerPixelSpacing": [0.7, 0.5], "SliceLocationVector": list(range(4, 16, 2))},
        {
            "PixelSpacing": [0.7, 0.5],
            "GridFrameOffsetVector": list(range(0, 12, 2)),
            "FrameIncrementPointer": 0x3004000C,
        },
        {"SequenceOfUltrasoundRegions": [REGION], "SpacingBetweenSlices": 2},
    ],
)
def test_the_voxel_size_wherever_it_is_kept(tmp_path, fields):
    image = ss.read(written(tmp_path / "a.dcm", FRAMES, **fields))
    assert np.array_equal(image, FRAMES)
    assert (image.spacing, image.unit) == (pytest.approx((2, 0.7, 0.5)), "mm")


def test_an_unknown_gap_is_told(tmp_path):
    with pytest.warns(UserWarning, match="give spacing"):
        ss.read(written(tmp_path / "a.dcm", FRAMES, PixelSpacing=[0.3, 0.3]))


def test_the_projections_of_nuclear_medicine_are_not_slices(tmp_path):
    path = written(tmp_path / "a.dcm", FRAMES, FrameIncrementPointer=0x00540090, AngularViewVector=list(range(1, 7)))
    assert ss.read(path).time_axis == 0


def test_a_modality_lut_is_applied_and_a_palette_only_to_a_picture(tmp_path):
    stored, table = (FRAMES[0] % 256).astype(np.uint8), np.arange(256, dtype="<u2") ** 2
    entry = item()
    entry.add_new("LUTDescriptor", "US", [256, 0, 16])
    entry.add_new("LUTData", "OW", table.tobytes())
    assert np.array_equal(ss.read(written(tmp_path / "a.dcm", stored, ModalityLUTSequence=[entry])), table[stored])
    palette = {}
    for colour in ("Red", "Green", "Blue"):
        palette |= {
            f"{colour}PaletteColorLookupTable{key}": value
            for key, value in (("Descriptor", [256, 0, 16]), ("Data", table.tobytes()))
        }
    path = written(tmp_path / "b.dcm", stored, "PALETTE COLOR", **palette)
    assert np.array_equal(ss.read(path).data[..., 1], table[stored])
    assert np.array_equal(ss.read(path, labels=True), stored)
    assert np.array_equal(ss.read(written(tmp_path / "c.dcm", stored, "MONOCHROME1"), labels=True), stored)


@pytest.mark.parametrize("kind", ["unsigned", "signed", "colour"])
@pytest.mark.parametrize(
    ("syntax", "encode"),
    [
        (
            uid.JPEGLosslessSV1,
            lambda data: imagecodecs.jpeg8_encode(data, lossless=True, bitspersample=8 * data.itemsize),
        ),
        (uid.JPEGLSLossless, imagecodecs.jpegls_encode),
        (uid.JPEG2000Lossless, lambda data: imagecodecs.jpeg2k_encode(data, reversible=True, codecformat="j2k")),
    ],
    ids=["jpeg", "jpeg-ls", "jpeg-2000"],
)
def test_lossless_codecs(tmp_path, syntax, encode, kind):
    data = {
        "unsigned": FRAMES[0],
        "signed": FRAMES[0].astype(np.int16) - 999,
        "colour": FRAMES[:3].T.astype(np.uint8, order="C"),
    }[kind]
    packed = syntax, encode(data.view(f"u{data.itemsize}"))
    assert np.array_equal(
        ss.read(written(tmp_path / "a.dcm", data, "RGB" if data.ndim == 3 else "MONOCHROME2", packed)), data
    )
