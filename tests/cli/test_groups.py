from pathlib import Path

import openpyxl
import pytest

from stochseg.batch.comparisons import ImageEstimate, comparisons
from stochseg.files.groups import read_groups
from stochseg.files.manifest import TabledEstimate

IMAGES = {name: Path("data", f"{name}.ome.tif") for name in ("007", "008", "é 1", "b,2")}
EXPECTED = {"007": "Témoin", "008": "Témoin", "é 1": "5 µM", "b,2": "5 µM"}
ROWS = [["007", "Témoin"], ["008.ome.tif", "Témoin"], ["é 1", "5 µM"], ["b,2", "5 µM"]]


def groups(path, text, encoding="utf-8"):
    (path / "g.csv").write_text(text, encoding, newline="")
    return read_groups(path / "g.csv", IMAGES, IMAGES).groups


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("mark", ",;\t")
@pytest.mark.parametrize("head", ["", "My experiment\r\n\r\nFile{0}Dose\r\n", "sep={0}\r\n"])
def test_text_as_spreadsheets_save_it(tmp_path, encoding, mark, head):
    lines = (mark.join(f'"{cell}"' if mark in cell else cell for cell in row) for row in ROWS)
    assert groups(tmp_path, head.format(mark) + "\r\n".join([*lines, mark]), encoding) == EXPECTED


@pytest.mark.parametrize(
    "text",
    [
        "no;Group;notes;image\n7;Témoin;dim;C:\\007.ome.tif\n8;témoin ;;008\n9;5 µM;;É 1\n10;5 µM;;b,2\n11;x;;gone",
        "Témoin;5 µM\n7;é 1\n8;b,2",
    ],
)
def test_other_layouts(tmp_path, text):
    assert groups(tmp_path, text) == EXPECTED


def test_a_workbook_whose_names_became_numbers(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes"])
    sheet = book.create_sheet()
    for row in [[], [None, "image", "group"], [None, 7, "Témoin"], *([None, *row] for row in ROWS[1:])]:
        sheet.append(row)
    book.save(tmp_path / "g.XLSX")
    assert read_groups(tmp_path / "g.XLSX", IMAGES, IMAGES).groups == EXPECTED


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("7;a\n8;\né 1;b\nb,2;b", "row 2 names 8, but no group"),
        ("7;a\n8;a\né 1;b\nb,2;b\n007;b", "an earlier row"),
        ("7;a;m\n8;a;f\né 1;b;m\nb,2;b;f", "2 columns could hold"),
        ("7;a\n8;a\né 1;-\nb,2;-", "one group"),
        ("image;group;sex\n7;;m\n8;;f\né 1;;m\nb,2;;f", "but no group"),
        ("", "none of the images"),
    ],
)
def test_what_is_ambiguous_is_named(tmp_path, text, said):
    with pytest.raises(ValueError, match=said):
        groups(tmp_path, text)


def test_namesakes_need_their_folders(tmp_path):
    images = {"x_a": Path("x/a.png"), "y_a": Path("y/a.png")}
    (path := tmp_path / "g.csv").write_text("x\\a,one\ny/a.png,two")
    assert read_groups(path, images, images).groups == {"x_a": "one", "y_a": "two"}
    path.write_text("a,one\na,two")
    with pytest.raises(ValueError, match="could be x_a or y_a"):
        read_groups(path, images, images)


@pytest.mark.parametrize(("one", "other"), [("Bb", "bb"), ("AaBb", "Aabb"), ("5 mM", "5 MM")])
def test_symbols_that_differ_in_capitals_are_kept_apart(tmp_path, one, other):
    with pytest.warns(UserWarning, match="kept apart"):
        assert {*groups(tmp_path, f"7;{one}\n8;{one}\né 1;{other}\nb,2;{other}").values()} == {one, other}
    with pytest.raises(ValueError, match="differ only in capitals"):
        groups(tmp_path, f"7;{one}\n8;{other}\né 1;x\nb,2;x")


@pytest.mark.parametrize(
    ("group", "encoding"),
    [("опыт", "cp1251"), ("δόση", "cp1253"), ("対照群", "shift_jis"), ("对照", "gbk"), ("duża", "cp1250")],
)
def test_another_encoding_is_blamed(tmp_path, group, encoding):
    with pytest.raises(ValueError, match=r"encoding.*UTF-8"):
        groups(tmp_path, f"image;group\n7;a\n8;{group}", encoding)


@pytest.mark.parametrize("head", ["image;Specimen;dose", "file;pair;group"])
def test_a_column_of_specimens_pairs_the_images(tmp_path, head):
    assert groups(tmp_path, f"{head}\n7;07;Témoin\n8;8;Témoin\né 1;7;5 µM\nb,2;8;5 µM") == EXPECTED
    assert read_groups(tmp_path / "g.csv", IMAGES, IMAGES).specimens == {"007": "7", "008": "8", "é 1": "7", "b,2": "8"}
    groups(tmp_path, "image;animal\n7;a\n8;a\né 1;b\nb,2;b")
    assert read_groups(tmp_path / "g.csv", IMAGES, IMAGES).specimens == {}


def test_a_measurement_that_cannot_be_compared_is_named(caplog):
    def measured(image, quantity, mean):
        value = TabledEstimate(2, quantity, "", mean, None, None, None, None)
        return ImageEstimate(image, None, image[0], "", [], value)

    volumes = [measured(image, "volume", 10.0 + n) for n, image in enumerate(["a1", "a2", "b1", "b2"])]
    counts = [measured(image, "count", 3.0) for image in ["a1", "b1", "b2"]]
    assert [each.row["quantity"] for each in comparisons(volumes + counts, [*"aabb"])] == ["volume"]
    assert "a and b are not compared in count of region 2: a has fewer than two replicates" in caplog.text
