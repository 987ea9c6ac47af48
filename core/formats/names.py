"""How label files are named after images, and how they are paired with images again."""

from __future__ import annotations

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache

from ..images.paths import SOURCE_SUFFIXES, split_suffix

# With the defaults of Cellpose (_cp_masks), ilastik (_Simple Segmentation), QuPath (-labels) and napari (" [1]").
_MASK_ENDING = re.compile(
    r"([_\-. ]+(cp_masks|simple[_ ]segmentation(_ome)?( stage \d)?|object[_ ](predictions|identities)|masks?|l|labels?"
    r"|labell?ed|gt|seg|segmentation|segmented|annotations?|instances|gt(fine|coarse)_[a-z]+)( \[\d+\])?| \[\d+\])"
    r"(\.ome)?$"
)
_MASK_START = re.compile(r"^(mask of |(masks?|labels?|seg|gt)[_\-](?=.))")
_IMAGE_AFFIX = re.compile(r"^(img|image|raw)[_\-]|[_\-](img|image|raw|leftimg8bit)$")
_UNNAMED = re.compile(r"(labels?|masks?)( \[\d+\])?")  # napari's name for a layer of labels
_BY_PRODUCT = re.compile(r"_(flows(_\d)?|dp|cellprob|cp_output\w*|outlines\w*|probabilities|uncertainty)$")
OBJECT_MASK = re.compile(r"_(cp_masks|object[_ ]identities)\.", re.IGNORECASE)
ILASTIK = re.compile(r"_simple[_ ]segmentation", re.IGNORECASE)
_PLANE_ENDING = re.compile(r"_plane(\d+)$")
_MASK_FOLDER = re.compile(
    r"(.*?)[_\- ]?(masks?|labels?|labelst[rs]|(?<!un)labell?ed|annot|annotations?|ann_dir"
    r"|ground[_\- ]?truth|segmentationclass\w*)"
    r"|()(gt|gtfine|gtcoarse)"
)
_IMAGE_FOLDER = re.compile(
    r"(.*?)[_\- ]?(jpegimages|images?|imagest[rs]|imgs?|img_dir|leftimg8bit)|(.*[_\- ]|)(raw|sources?)"
)
SPLIT_FOLDER = re.compile(r"(train|val|valid|validation|test|default)\d*")

_LOOSE = "/"  # starts the keys of images whose names have lost an affix such as "_img"

Folders = tuple[str, ...]


def stem(name: str) -> str:
    """A relative path without its suffix. An OME-Zarr's label image has the stem of the image."""
    return split_suffix(re.sub(r"(?<=\.zarr)/labels/[^/]+$", "", name) if ".zarr/" in name else name)[0]


def fold(name: str) -> str:
    """The same for names that some file system takes for the same."""
    return name.lower() if name.isascii() else unicodedata.normalize("NFC", name).casefold()


def unique_stems(names: Iterable[str]) -> dict[str, str]:
    """What each image's label file is named after: its stem, or its whole name where the stem is shared."""
    stems = {name: stem(name) for name in names}
    while True:
        uses = Counter(fold(chosen) for chosen in stems.values())
        shared = [name for name, chosen in stems.items() if chosen != name and uses[fold(chosen)] > 1]
        if not shared:
            return stems
        stems.update((name, name) for name in shared)


def plane_stem(base: str, plane: int, planes: int) -> str:
    """For formats that have no stacks."""
    return f"{base}_plane{plane + 1:0{max(len(str(planes)), 4)}d}"


def in_mask_folder(name: str) -> bool:
    return _any_folder_is(_MASK_FOLDER, name.rpartition("/")[0])


def in_image_folder(name: str) -> bool:
    return _any_folder_is(_IMAGE_FOLDER, name.rpartition("/")[0])


@lru_cache(4096)
def _any_folder_is(role: re.Pattern[str], folders: str) -> bool:
    return any(map(role.fullmatch, fold(folders).split("/")))


def without_mask_ending(name: str) -> str:
    """The folded stem, less an ending such as `_mask` or `_L`, or else a start such as `mask_`."""
    folder, slash, leaf = fold(stem(name)).rpartition("/")
    return folder + slash + _unmarked(leaf)


def _unmarked(leaf: str) -> str:
    return bare if (bare := _MASK_ENDING.sub("", leaf)) != leaf else _MASK_START.sub("", leaf)


def is_marked(name: str) -> bool:
    """Whether a file is named as masks are."""
    return without_mask_ending(name) != fold(stem(name)) or bool(_UNNAMED.fullmatch(fold(stem(name)).split("/")[-1]))


def by_product_of(name: str) -> str | None:
    """The folded stem of its image, if Cellpose or ilastik names such files as lie beside its masks but are none."""
    found = _BY_PRODUCT.search(folded := fold(stem(name)))
    return found and folded[: found.start()]


@lru_cache(4096)
def _plain_folders(folder: str) -> tuple[Folders, Folders, Folders]:
    """The folders as they are, less those that only say "images" or "masks", and also less "train" and the like."""
    given = tuple(part for part in folder.split("/") if part not in ("", ".", ".."))
    plain = []
    for part in given:
        role = _MASK_FOLDER.fullmatch(part) or _IMAGE_FOLDER.fullmatch(part)
        if kept := ((role[1] or role[3] or "").rstrip("_- ") if role else part):
            plain.append(kept)
    return given, tuple(plain), tuple(part for part in plain if not SPLIT_FOLDER.fullmatch(part))


class ImageIndex:
    """Finds the image that a label file's name refers to.

    The relative path and stem decide. Failing that, one of the two may lie under further folders, but a label never
    goes to an image in a different folder, nor to one of several that fit equally well.
    """

    def __init__(self, names: Iterable[str]) -> None:
        self._names = set(names)
        self._by_stem: dict[str, list[str]] = defaultdict(list)
        self._by_folder: dict[str, list[str]] = defaultdict(list)
        for name in self._names:
            self._by_stem[stem(name)].append(name)
            self._by_folder[fold(name).rpartition("/")[0]].append(name)
        self._tails: dict[tuple[int, bool, Folders, str], set[str]] | None = None

    def find(self, reference: str) -> tuple[str, int | None, int] | None:
        """The image, the plane if the name gives one, and how loose the match is, from 0.

        `reference` is a label file's path without its suffix, or an image's path as a label file gives it.
        """
        if reference in self._names:
            return reference, None, 0
        if len(exact := self._by_stem.get(reference, ())) == 1:
            return exact[0], None, 0
        folder, _, leaf = fold(reference.replace("\\", "/")).rpartition("/")
        for looseness, (spelling, plane) in enumerate(_spellings(leaf)):
            for distance, found in enumerate(self._matches(folder, spelling)):
                found = {name for name in found if not in_mask_folder(name)} or found
                if len(found) == 1:
                    return next(iter(found)), plane, 1 + 1000 * looseness + distance
                if found:
                    return None
        if _UNNAMED.fullmatch(leaf):  # then its folder is named after the image, or holds no other
            match = self.find(folder) if folder else None
            beside = self._by_folder.get(folder) or self._names
            name = match[0] if match else next(iter(beside)) if len(beside) == 1 else None
            return (name, None, 10**6) if name else None
        return None

    def _matches(self, folder: str, leaf: str) -> Iterator[set[str]]:
        """Sets of images, from the closest match to the loosest."""
        tails = self._tails = self._tails or self._index()
        levels = list(enumerate(_plain_folders(folder)))
        for level, folders in levels[:2]:
            yield tails.get((level, True, folders, leaf), set())
        for level, folders in levels:
            yield tails.get((level, False, folders, leaf), set())
            for start in range(len(folders) + 1):
                found = tails.get((level, True, folders[start:], leaf), set())
                yield {name for name in found if not _other_split(folder, name)}

    def _index(self) -> dict[tuple[int, bool, Folders, str], set[str]]:
        """Images by (how plain the folders are, whether they are all of them, those folders, name or stem)."""
        tails: dict[tuple[int, bool, Folders, str], set[str]] = defaultdict(set)
        for name in self._names:
            folder, _, leaf = fold(name).rpartition("/")
            plain = stem(re.sub(r"_0000(?=\.nii)", "", leaf)).removesuffix(".ome")  # nnU-Net's first channel
            stems = () if stem(name) in self._names else (stem(leaf), plain, _LOOSE + _IMAGE_AFFIX.sub("", plain))
            for spelling in {leaf, *stems}:
                for level, folders in enumerate(_plain_folders(folder)):
                    tails[level, True, folders, spelling].add(name)
                    for start in range(1, len(folders) + 1 if level < 2 else 0):
                        tails[level, False, folders[start:], spelling].add(name)
        return tails


def _other_split(folder: str, image: str) -> bool:
    """Whether a label's folder and an image each name a split, and not the same one."""
    ours, theirs = (
        {part for part in _plain_folders(path)[1] if SPLIT_FOLDER.fullmatch(part)}
        for path in (folder, fold(image).rpartition("/")[0])
    )
    return bool(ours and theirs and not ours & theirs)


def _spellings(leaf: str) -> Iterator[tuple[str, int | None]]:
    yield leaf, None
    if leaf.endswith(SOURCE_SUFFIXES):
        leaf = stem(leaf)
        yield leaf, None
    bare = _unmarked(leaf.removesuffix(".ome"))
    for spelling in dict.fromkeys(
        (leaf.removesuffix(".ome"), bare, stem(bare) if bare.endswith(SOURCE_SUFFIXES) else bare)
    ):
        if spelling != leaf:
            yield spelling, None
    yield _LOOSE + leaf, None
    yield _LOOSE + bare, None
    if plane := _PLANE_ENDING.search(bare):
        yield bare[: plane.start()], int(plane[1]) - 1


def pair(references: Iterable[str], images: Iterable[str]) -> list[tuple[str, int | None] | None]:
    """For each reference, its image and plane. Of several for one image only the closest is paired, and no tie is."""
    index = ImageIndex(images)
    found = [index.find(reference) for reference in references]
    rivals: dict[tuple[str, int | None], list[int]] = defaultdict(list)
    for match in filter(None, found):
        rivals[match[:2]].append(match[2])
    winners = {image: min(looseness) for image, looseness in rivals.items() if looseness.count(min(looseness)) == 1}
    return [match[:2] if match and winners.get(match[:2]) == match[2] else None for match in found]
