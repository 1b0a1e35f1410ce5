"""Small files in the formats of microscopes, written from their layouts and without stochseg."""

import struct

import imagecodecs
import numpy as np


def write_czi(path, blocks, metres=None, packed=False):
    """`blocks` are (pixels, starts by axis), with a third entry for the size that a coarser level stands for."""

    def segment(kind, content):
        return struct.pack("<16sqq", kind, len(content), len(content)) + content

    body, entries = b"", []
    for pixels, starts, *covers in blocks:
        stored = dict(zip("YX", pixels.shape, strict=False))
        sizes = dict(zip("YX", covers[0], strict=True)) if covers else stored
        kind = 1 if pixels.ndim == 2 else 4  # 16-bit gray or BGR
        entry = struct.pack("<2siqiiBB4si", b"DV", kind, 544 + len(body), 0, 6 * packed, bool(covers), 0, b"", 7)
        for axis in "XYCZTSM":
            entry += struct.pack(
                "<4siifi", axis.encode(), starts.get(axis, 0), sizes.get(axis, 1), 0, stored.get(axis, 1)
            )
        content = (pixels if pixels.ndim == 2 else pixels[..., ::-1]).astype("<u2").tobytes()
        if packed:
            content = b"\3\1\1" + imagecodecs.zstd_encode(content[::2] + content[1::2])
        body += segment(b"ZISRAWSUBBLOCK", struct.pack("<iiq", 0, 0, len(content)) + entry.ljust(240, b"\0") + content)
        entries.append(entry)
    items = "".join(f'<Distance Id="{axis}"><Value>{side}</Value></Distance>' for axis, side in (metres or {}).items())
    xml = f"<ImageDocument><Metadata><Scaling><Items>{items}</Items></Scaling></Metadata></ImageDocument>".encode()
    directory = segment(b"ZISRAWDIRECTORY", struct.pack("<i124x", len(entries)) + b"".join(entries))
    header = struct.pack(
        "<iiii16s16siqqiq", 1, 0, 0, 0, b"", b"", 0, 544 + len(body), 544 + len(body + directory), 0, 0
    )
    metadata = segment(b"ZISRAWMETADATA", struct.pack("<ii248x", len(xml), 0) + xml)
    path.write_bytes(segment(b"ZISRAWFILE", header.ljust(512, b"\0")) + body + directory + metadata)
    return path


def write_lif(path, images):
    """By name, 16-bit pixels and for each axis its number (x 1, y 2, z 3, t 4, wavelength 5, tile 10) and step in m."""
    elements, blocks = "", b""
    for number, (name, (pixels, axes)) in enumerate(images.items()):
        dimensions = "".join(
            f'<DimensionDescription DimID="{axis}" NumberOfElements="{length}" Origin="0" '
            f'Length="{step * (length - 1)}" Unit="m" BitInc="0" BytesInc="{stride}"/>'
            for (axis, step), length, stride in zip(axes.items(), pixels.shape, pixels.strides, strict=True)
        )
        channel = (
            '<ChannelDescription DataType="0" ChannelTag="0" Resolution="16" NameOfMeasuredQuantity="" Min="0" '
            'Max="65535" Unit="" LUTName="Gray" IsLUTInverted="0" BytesInc="0" BitInc="0"/>'
        )
        elements += (
            f'<Element Name="{name}"><Data><Image><ImageDescription><Channels>{channel}</Channels>'
            f"<Dimensions>{dimensions}</Dimensions></ImageDescription></Image></Data>"
            f'<Memory Size="{pixels.nbytes}" MemoryBlockID="block{number}"/><Children/></Element>'
        )
        label = f"block{number}".encode("utf-16-le")
        blocks += struct.pack("<IIBQBI", 0x70, 14 + len(label), 0x2A, pixels.nbytes, 0x2A, len(label) // 2)
        blocks += label + pixels.tobytes()
    xml = f'<Element Name="project"><Data/><Children>{elements}</Children></Element>'
    text = f'<LMSDataContainerHeader Version="2">{xml}</LMSDataContainerHeader>'.encode("utf-16-le")
    path.write_bytes(struct.pack("<IIBI", 0x70, len(text) + 5, 0x2A, len(text) // 2) + text + blocks)
    return path


def write_dm3(path, pixels, steps):
    """16-bit pixels, with a (size, unit) for each axis."""

    def group(tags):
        named = tags.items() if isinstance(tags, dict) else [("", each) for each in tags]
        return struct.pack(">BBi", 0, 1, len(tags)) + b"".join(tag(*each) for each in named)

    def tag(name, value):
        start = struct.pack(">h", len(name)) + name.encode()
        if isinstance(value, dict | list):
            return b"\x14" + start + group(value)
        if isinstance(value, int | float):
            kind, content = (
                ([3], struct.pack("<i", value)) if isinstance(value, int) else ([7], struct.pack("<d", value))
            )
        else:
            content = value.encode("utf-16-le") if isinstance(value, str) else value.astype("<u2").tobytes()
            kind = [20, 4, len(content) // 2]
        return b"\x15" + start + b"%%%%" + struct.pack(f">{len(kind) + 1}i", len(kind), *kind) + content

    def image(data, steps):
        sizes = [{"Origin": 0.0, "Scale": float(size), "Units": unit} for size, unit in steps[::-1]]
        calibrations = {"Brightness": {"Origin": 0.0, "Scale": 1.0, "Units": ""}, "Dimension": sizes}
        content = {"Calibrations": calibrations, "Data": data, "DataType": 10, "Dimensions": list(data.shape[::-1])}
        return {"ImageData": content, "ImageTags": {}, "Name": "picture"}

    thumbnail = image(np.zeros((2, 3)), [(1, "")] * 2)
    body = group({"ImageList": [thumbnail, image(pixels, steps)], "Thumbnails": [{"ImageIndex": 0}]})
    path.write_bytes(struct.pack(">iii", 3, len(body), 1) + body + bytes(8))
    return path


def write_xradia(path, planes, microns, angles):
    """A compound document. Each stream fills eight sectors, the least that needs no table of short streams."""
    count, height, width = planes.shape
    assert planes[0].nbytes == 4096
    numbers = {"NoOfImages": count, "ImageHeight": height, "ImageWidth": width, "DataType": 5}
    info = {name: np.full(1024, value, "<u4") for name, value in numbers.items()}
    info |= {"PixelSize": np.full(1024, microns, "<f4"), "Angles": np.resize(np.array(angles, "<f4"), 1024)}
    storages = {"ImageInfo": info, "ImageData1": {f"Image{n + 1}": plane for n, plane in enumerate(planes)}}
    end, none = 0xFFFFFFFE, 0xFFFFFFFF

    def entry(name, kind, right, child, start=end, size=0):
        label = name.encode("utf-16-le")
        return struct.pack("<64sHBBIII36xIQ", label, len(label) + 2, kind, 1, none, right, child, start, size)

    table, body, entries = [0xFFFFFFFD, 2, 3, 4, end], b"", [entry("Root Entry", 5, none, 1)]
    for storage, streams in storages.items():
        following = len(entries) + len(streams) + 1 if storage == "ImageInfo" else none
        entries.append(entry(storage, 1, following, len(entries) + 1))
        for place, (name, content) in enumerate(streams.items(), 1):
            entries.append(entry(name, 2, len(entries) + 1 if place < len(streams) else none, none, len(table), 4096))
            table += [*range(len(table) + 1, len(table) + 8), end]
            body += content.tobytes()
    header = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + struct.pack(
        "<16x5H6x10I", 62, 3, 0xFFFE, 9, 6, 0, 1, 1, 0, 4096, end, 0, end, 0, 0
    )
    sectors = struct.pack(f"<{len(table)}I", *table).ljust(512, b"\xff") + b"".join(entries).ljust(2048, b"\0")
    path.write_bytes(header.ljust(512, b"\xff") + sectors + body)
    return path
