"""Other people's tools on the tasks for objects and stacks.

cellpose  needs "cellpose<4". Its network is trained from nothing; with its published weights it does far better.
sam2      needs transformers and torch. SAM 2.1 tiny, from the first frame.
itk       needs itk-morphologicalcontourinterpolation.
"""

from __future__ import annotations

import argparse
import json
import os
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image

from .tasks import objects, stacks

EPOCHS = 100


def cellpose(data: Path, task: str) -> dict[str, float]:
    from cellpose import models, train

    pairs = objects.training_set(data, task)
    model = models.CellposeModel(pretrained_model=False, model_type=None)
    images, masks = [np.array(Image.open(path)) for path, _ in pairs], [numbers for _, numbers in pairs]
    train.train_seg(
        model.net, images, masks, channels=[0, 0], n_epochs=EPOCHS, min_train_masks=1, save_path=tempfile.mkdtemp()
    )
    diameter, start = float(model.net.diam_labels), time.process_time()
    paths = objects.test_set(data)
    found = [model.eval(np.array(Image.open(path)), channels=[0, 0], diameter=diameter)[0] for path in paths]
    each = round((time.process_time() - start) / len(paths), 2)
    return objects.scores([(objects.truth(path), numbers) for path, numbers in zip(paths, found, strict=True)]) | {
        "image_cpu_s": each
    }


def sam2(data: Path) -> dict[str, float]:
    from transformers import Sam2VideoModel, Sam2VideoProcessor

    name = "facebook/sam2.1-hiera-tiny"
    model, processor = Sam2VideoModel.from_pretrained(name), Sam2VideoProcessor.from_pretrained(name)
    found, start = {}, time.process_time()
    for sequence in stacks.sequences(data):
        frames, first = list(stacks.planes(sequence / "images")), stacks.planes(sequence / "labels")[0] > 0
        session = processor.init_video_session(video=frames, inference_device="cpu")
        processor.add_inputs_to_inference_session(session, frame_idx=0, obj_ids=1, input_masks=first)
        steps = model.propagate_in_video_iterator(session, start_frame_idx=0)
        masks = [
            processor.post_process_masks([step.pred_masks], original_sizes=[first.shape])[0][0, 0] for step in steps
        ]
        found[sequence.name] = np.stack([mask.numpy() > 0 for mask in masks]).astype(np.uint8)
    each = round((time.process_time() - start) / sum(map(len, found.values())), 2)
    return stacks.scores(data, found) | {"plane_cpu_s": each}


def itk(data: Path) -> dict[str, float]:
    import itk as toolkit

    found = {}
    for sequence in stacks.sequences(data):
        labels = stacks.planes(sequence / "labels").astype(np.uint8)
        labels[~stacks.given(data, len(labels))] = 0
        filled = toolkit.morphological_contour_interpolator(toolkit.image_from_array(labels), axis=2)
        found[sequence.name] = toolkit.array_from_image(filled)
    return stacks.scores(data, found)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("tool", choices=("cellpose", "sam2", "itk"))
    parser.add_argument("set")
    parser.add_argument("--task", choices=objects.TASKS, default="few-objects", help="for cellpose")
    args = parser.parse_args()
    data = args.data / args.set
    result = cellpose(data, args.task) if args.tool == "cellpose" else {"sam2": sam2, "itk": itk}[args.tool](data)
    print(json.dumps(result | {"cpu_s": round(time.process_time())}), flush=True)
    os._exit(0)  # ITK can abort while Python shuts down
