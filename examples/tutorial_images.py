"""Make the folder `tutorial`: six fields of a stained section of colon, strokes for four, and a table of groups."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw
from skimage.data import immunohistochemistry

# The corners of each stroke as x, y, x, y and so on in the whole section, by region.
STROKES = {
    1: [
        (105, 242, 150, 252),
        (70, 6, 105, 4),
        (250, 245, 276, 190, 300, 245),
        (305, 50, 335, 120),
        (350, 140, 368, 180),
    ],
    2: [(30, 40, 90, 180, 160, 215), (15, 190, 50, 245), (135, 60, 160, 80), (200, 40, 240, 200), (335, 20, 337, 60)],
}
STROKES[1] += [(490, 20, 490, 150, 465, 245), (190, 280, 260, 280), (195, 330, 200, 480)]
STROKES[2] += [(290, 90, 325, 230), (380, 40, 435, 130, 420, 240), (275, 370, 320, 420, 300, 470)]
MARKED = ("upper-1", "upper-2", "upper-3", "lower-2")

section, canvas = immunohistochemistry(), Image.new("P", (512, 512))
for region, strokes in STROKES.items():
    for corners in strokes:
        ImageDraw.Draw(canvas).line(corners, fill=region, width=5)
canvas.putpalette([0, 0, 0, 0, 114, 178, 230, 159, 0])

folder, table = Path("tutorial"), "image,group\n"
for name in ("images", "strokes"):
    (folder / name).mkdir(parents=True, exist_ok=True)
for row, column in np.ndindex(2, 3):
    group = ("upper", "lower")[row]
    name, box = f"{group}-{column + 1}", (170 * column, 256 * row, 170 * (column + 1), 256 * (row + 1))
    Image.fromarray(section).crop(box).save(folder / "images" / f"{name}.png")
    if name in MARKED:
        canvas.crop(box).save(folder / "strokes" / f"{name}.png")
    table += f"{name}.png,{group}\n"
(folder / "groups.csv").write_text(table)
