"""Carries objects through a film or a volume with SAM 2.1, which needs the `sam` extra."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import cv2
import numpy as np

from ..annotations import Instance, Runs
from ..arrays import Box, Progress, Sliceable, no_progress
from ..errors import LikewiseError
from .sam import SIDE, load_sam, sam_input
from .selection import thinned

if TYPE_CHECKING:
    from ..project import Project

MEMORY = 16  # frames that SAM looks back over. An object that is unseen for so long is taken to have gone.
FRAMES_PER_STEP = 25  # that are saved, and undone, together


def track(
    frames: Iterable[Sliceable], masks: Sequence[Runs], weights: Path | str | None = None
) -> Iterator[list[Runs]]:
    """`masks` outline objects in the first of `frames`. Yields their masks in each later one, empty where unseen.

    Frames are read one at a time, and memory does not grow with their number.
    """
    model = load_sam(weights, video=True)
    import torch  # pyright: ignore[reportMissingImports]
    from transformers import Sam2VideoInferenceSession  # pyright: ignore[reportMissingImports]

    session = Sam2VideoInferenceSession(inference_device=model.device, dtype=torch.float32)
    for number, frame in enumerate(frames):
        whole = Box.whole(frame.shape)
        for index, mask in enumerate(() if number else masks):
            square = cv2.resize(mask.to_mask(whole).astype(np.float32), (SIDE, SIDE), interpolation=cv2.INTER_AREA)
            session.add_mask_inputs(session.obj_id_to_idx(index), 0, torch.as_tensor(square >= 0.5)[None, None])
            session.obj_with_new_inputs.append(index)
        answer = model(session, frame_idx=number, frame=sam_input(thinned(frame, whole, 2 * SIDE)[0], model))
        session.processed_frames.clear()
        for outputs in session.output_dict_per_obj.values():
            outputs["non_cond_frame_outputs"].pop(number - MEMORY, None)
        if number:
            logits = answer.pred_masks[:, 0].float().cpu().numpy()
            yield [Runs.from_mask(cv2.resize(each, whole.shape[::-1]) > 0) for each in logits]


def carry_objects(
    project: Project,
    image: int,
    ids: Iterable[int],
    *,
    backwards: bool = False,
    weights: Path | str | None = None,
    progress: Progress = no_progress,
) -> int:
    """Follow objects of one plane along T, or else Z, and accept them on the others. Returns on how many planes.

    An object stops where it already has an outline of the user's, or has gone. What is done is kept if `progress`
    cancels.
    """
    file, row = project.open(image), project.store.image(image)
    line = file.along("T" if "T" in file.position else None)[:: -1 if backwards else 1]
    planes = line[line.index(row.plane) :]
    objects = [each for each in map(project.objects.shown(image).get, ids) if each and not each.box_only]
    if not objects or len(planes) < 2:
        raise LikewiseError("There is no plane further that way." if objects else "Select an object to carry first.")
    codes, unseen, done = project.predictions.source().codes, dict.fromkeys(range(len(objects)), 0), 0
    found: dict[int, list[Instance]] = {}

    def save() -> None:
        with project.steady():
            if project.predictions.source().codes[: len(codes)] != codes:
                raise LikewiseError("The classes changed while the objects were being carried, so it was stopped.")
            project.object_editor.extend(found)
        found.clear()

    progress("Starting SAM 2.1", 0, 0)
    try:
        tracked = track(map(file.at, planes), [each.runs for each in objects], weights)
        for step, plane in enumerate(planes[1:], 1):
            other = project.find(row.path, plane) or image
            held = project.objects.held(other)
            unseen = {n: count for n, count in unseen.items() if count < MEMORY and not held.get(objects[n].id)}
            if not unseen:
                break
            masks = next(tracked)
            unseen = {n: 0 if masks[n] else count + 1 for n, count in unseen.items()}
            if seen := [replace(objects[n].reshaped(masks[n]), confidence=None) for n in unseen if masks[n]]:
                found[other], done = seen, done + 1
            if len(found) == FRAMES_PER_STEP:
                save()
            progress("Carrying objects", step, len(planes) - 1)
    finally:
        save()
    return done
