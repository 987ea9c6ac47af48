"""The exports that hold a value for every pixel."""

from __future__ import annotations

import zipfile
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from ..arrays import Sliceable
from ..classes import Colour
from ..errors import FileError
from ..images import overlay
from .lazy import Lazy
from .plan import OutputFile, Plan, Unit, absent_in, labels_of, shown, text_file
from .rasters import write_npy, write_png, write_tiff
from .tables import camvid_text, distinct_colours, labelmap_text, metadata_text

BLACK: Colour = (0, 0, 0)


def beside_images(
    plan: Plan, folder: str, file_of: Callable[[Unit], tuple[str, Callable[..., None]]]
) -> list[OutputFile]:
    """A file for each image: at the top of the export, or in `folder` when there are image copies too.

    `file_of` gives the suffix, and a function of the unit and the path that writes it.
    """
    units, prefix = plan.units(stacks=not plan.options.frames), f"{folder}/" if plan.options.images else ""
    files = [plan.class_list(), *plan.split_lists(units)]
    for unit in units:
        suffix, write = file_of(unit)
        files.append(OutputFile(prefix + unit.stem + suffix, partial(write, unit), unit.items))
    return files + plan.copies(units, lambda unit: f"images/{unit.stem}")


def palette_of(colours: Sequence[Colour], void: Colour = BLACK) -> np.ndarray | None:
    """uint8 256×3, or None when there are too many classes for one."""
    if len(colours) > 255:
        return None
    palette = np.zeros((256, 3), np.uint8)
    palette[: len(colours)], palette[255] = np.reshape(colours, (-1, 3)), void
    return palette


def id_planes(unit: Unit, count: int) -> list[Sliceable]:
    """Class ids in 8 bits, or in 16 for over 255 classes. The highest value means unlabelled."""
    dtype = np.uint8 if count <= 255 else np.uint16  # to which -1 wraps round
    return [labels_of(item, count, lambda labels: labels.astype(dtype)) for item in unit.items]


def write_ids(unit: Unit, path: Path, *, count: int, palette: np.ndarray | None, tiff: bool = False) -> None:
    planes = id_planes(unit, count)
    if tiff:
        sources = [item.image.header for item in unit.items]
        write_tiff(path, planes, sources, palette=palette, nodata=np.iinfo(planes[0].dtype).max)
    else:
        write_png(path, planes[0], palette)


def write_looked_up(unit: Unit, path: Path, *, values: np.ndarray, tiff: bool = False) -> None:
    """`values` has a number or a colour for each class, and then one for unlabelled."""
    planes = [labels_of(item, len(values) - 1, partial(values.take, axis=0)) for item in unit.items]
    if tiff:
        write_tiff(path, planes, [item.image.header for item in unit.items], rgb=values.ndim == 2)
    else:
        write_png(path, planes[0])


def plan_masks(plan: Plan, *, always_tiff: bool = False) -> list[OutputFile]:
    palette = None if plan.options.grey else palette_of([entry.colour for entry in plan.classes])
    png = partial(write_ids, count=len(plan.classes), palette=palette)
    tiff = partial(png, tiff=True)
    return beside_images(
        plan, "masks", lambda u: (".tif", tiff) if always_tiff or u.mask_suffix == ".tif" else (".png", png)
    )


plan_tiff = partial(plan_masks, always_tiff=True)


def plan_colour(plan: Plan) -> list[OutputFile]:
    colours = distinct_colours(plan.classes, BLACK)
    png = partial(write_looked_up, values=np.array(colours, np.uint8))
    tiff = partial(png, tiff=True)
    files = [
        text_file("label_colors.txt", camvid_text(plan.classes, colours)),
        text_file("labelmap.txt", labelmap_text(plan.classes, colours)),
        text_file("dataset_meta.json", metadata_text(plan.classes, colours)),
        *beside_images(plan, "masks", lambda unit: (".tif", tiff) if unit.mask_suffix == ".tif" else (".png", png)),
    ]
    masks = [file.name for file in files if file.items and not file.is_image and file.name.endswith(".png")]
    pack = partial(_write_cvat_archive, plan.out, masks, "masks/" if plan.options.images else "")
    return [*files, OutputFile("cvat.zip", pack, last=True)] if masks else files


def _write_cvat_archive(out: Path, masks: Sequence[str], prefix: str, path: Path) -> None:
    """The masks that were written, in the layout that CVAT uploads as "Segmentation mask"."""
    stems = {name: name.removeprefix(prefix).removesuffix(".png") for name in masks if (out / name).is_file()}
    with zipfile.ZipFile(path, "w", strict_timestamps=False) as archive:
        archive.writestr("ImageSets/Segmentation/default.txt", "".join(f"{stem}\n" for stem in stems.values()))
        for name in ("labelmap.txt", "dataset_meta.json"):
            archive.write(out / name, name)
        for name, stem in stems.items():
            archive.write(out / name, f"SegmentationClass/{stem}.png")


def _write_array(unit: Unit, path: Path, *, count: int) -> None:
    if len({item.labels.shape for item in unit.items}) > 1:
        raise FileError(unit.items[0].name, "its planes differ in size, so no one array holds them; use tiff")
    write_npy(path, [labels_of(item, count) for item in unit.items])


def plan_npy(plan: Plan) -> list[OutputFile]:
    write = partial(_write_array, count=len(plan.classes))
    return beside_images(plan, "masks", lambda _: (".npy", write))


def _write_probabilities(unit: Unit, path: Path, *, names: list[str]) -> None:
    count = len(names)

    def plane(index: int) -> Lazy:
        item = unit.items[index]
        source, shape = item.probabilities, (*item.labels.shape, count)

        def read(rows: slice, columns: slice) -> np.ndarray:
            if source is None:  # a plane of the stack that is not exported
                values = np.full((*item.labels[rows, columns].shape, count), np.nan, np.float32)
            else:
                values = np.asarray(source[rows, columns], np.float32)
            if (missing := absent_in(item.image, rows, columns)) is not None:
                values = np.where(missing[..., None], np.float32(np.nan), values)
            return values if count > 1 else values[..., 0]

        return Lazy(shape if count > 1 else shape[:2], np.float32, read)

    if all(item.probabilities is None for item in unit.items):
        raise FileError(unit.items[0].name, "there are no probabilities for it")
    planes = [plane(index) for index in range(len(unit.items))]
    write_tiff(path, planes, [item.image.header for item in unit.items], nodata=np.nan, bands=names)


def plan_probabilities(plan: Plan) -> list[OutputFile]:
    write = partial(_write_probabilities, names=[entry.name for entry in plan.classes])
    return beside_images(plan, "probabilities", lambda _: (".tif", write))


def _write_overlay(unit: Unit, path: Path, *, colours: list[Colour]) -> None:
    pixels, labels = shown(unit.image), labels_of(unit.items[0], len(colours))

    def read(rows: slice, columns: slice) -> np.ndarray:
        return overlay(pixels[rows, columns], labels[rows, columns], colours)

    write_png(path, Lazy((*labels.shape, 3), np.uint8, read))


def plan_overlay(plan: Plan) -> list[OutputFile]:
    write = partial(_write_overlay, colours=[entry.colour for entry in plan.classes])
    return [OutputFile(f"{unit.stem}.png", partial(write, unit), unit.items) for unit in plan.units(stacks=False)]
