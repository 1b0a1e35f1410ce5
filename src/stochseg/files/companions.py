"""Which mask or marks go with which image, by their names."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from stochseg.files.names import candidate_names, folded, path_parts
from stochseg.files.read import images_of, is_image, stem

_ROLES = r"masks?|seeds?|marks|scribbles|corrections|init|labels?|roi|priors?|objects|truth|probabilit(?:y|ies)"


class Companions:
    """A folder with a mask, or with seeds, for each image. They are matched by name."""

    def __init__(self, folder: Path, role: str) -> None:
        self.folder, self.role, self._by_name = folder, role, dict[str, list[Path]]()
        for file in folder.rglob("*"):
            for entry in [file] if file.is_dir() else images_of(file) if is_image(file) else []:
                relative = file.relative_to(folder)
                name = folded("_".join([*relative.parts[:-1], stem(entry)]))
                for key in {name, _without(_ROLES, name)}:
                    self._by_name.setdefault(key, []).append(entry)

    def among(self, images: Sequence[Path]) -> list[Path]:
        """Those that are no images after all, but lie beside the images that they serve."""
        serving = {
            match.resolve() for image in images for match in self._matches(image) if not _are_namesakes(match, image)
        }
        return [image for image in images if image.resolve() in serving]

    def for_each(self, images: Sequence[Path], optional: bool = False) -> list[Path | str | None]:
        """The file as a Path, or as text why there is none. If they are `optional`, an image without one gets None."""
        found = [self._matches(image) for image in images]
        if len(images) == 1 and images[0].is_dir() and not found[0]:
            return [self.folder]  # the slices of one volume
        claims = Counter(match for matches in found for match in matches)
        inputs = {image.resolve() for image in images}
        return [
            self._only(image, matches, claims, inputs) if matches or not optional else None
            for image, matches in zip(images, found, strict=True)
        ]

    def _matches(self, image: Path) -> list[Path]:
        for name in reversed(list(candidate_names(image))):
            if matches := [each for each in self._by_name.get(folded(name), []) if each.resolve() != image.resolve()]:
                for_role = [each for each in matches if self.role.removesuffix("s") in folded(each.name)]
                return [each for each in matches if each.name == image.name] or for_role or matches
        return []

    def _only(self, image: Path, matches: list[Path], claims: Counter[Path], inputs: set[Path]) -> Path | str:
        if len(matches) == 1 and matches[0].resolve() in inputs:
            cure = f"name only the images, or add _{self.role} to its name"
            return f"{matches[0]} could be its {self.role} or an image; {cure}"
        if len(matches) == 1 and claims[matches[0]] == 1:
            return matches[0]
        if not matches:
            return f"{self.folder} holds no {self.role} for it; add one with the same name, as {stem(image)}.tif"
        if len(matches) > 1:
            return f"both {matches[0]} and {matches[1]} could be its {self.role}; keep one"
        fuller = "_".join(path_parts(image)[-2:]).replace("/", "_")
        return f"{matches[0]} could be another image's {self.role} too; name it as {fuller}"


def masks_among(paths: Sequence[Path]) -> list[Path]:
    """Those named as the mask of another. Other roles prove nothing: `wheat_seeds` may well be an image."""
    stems = {path: folded(stem(path)) for path in paths}
    present = {(path.parent, name) for path, name in stems.items()}
    bare = {path: _without("masks?", name) for path, name in stems.items()}
    return [path for path, name in bare.items() if name != stems[path] and (path.parent, name) in present]


def _are_namesakes(one: Path, other: Path) -> bool:
    return folded(stem(one)) == folded(stem(other))


def _without(roles: str, name: str) -> str:
    return re.sub(rf"[-_. ]({roles})$|^({roles})[-_. ]", "", name)
