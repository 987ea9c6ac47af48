import json

import numpy as np
import pytest
from PIL import Image

from likewise.app.cli import main
from likewise.core import Box
from likewise.core.project import Project


@pytest.mark.parametrize("width", [150, 1000])
def test_the_boxes_of_a_coco_set_become_objects_in_one_step(tmp_path, capsys, width):
    rows, columns = np.indices((100, width))
    circles = [(30, 30, 9), (60, width - 40, 20)]
    discs = [np.hypot(rows - y, columns - x) <= radius for y, x, radius in circles]
    pixels = np.random.default_rng(0).normal(60 + 120 * (discs[0] | discs[1]), 4).astype(np.uint8)
    (folder := tmp_path / "images").mkdir()
    for name in "ab":
        Image.fromarray(pixels).save(folder / f"{name}.png")
    boxes = [[x - r, y - r, 2 * r + 1, 2 * r + 1] for y, x, r in circles]
    coco = {
        "images": [{"id": n, "file_name": f"{name}.png", "height": 100, "width": width} for n, name in enumerate("ab")],
        "categories": [{"id": 1, "name": "disc"}],
        "annotations": [{"id": n, "image_id": n // 2, "category_id": 1, "bbox": boxes[n % 2]} for n in range(4)],
    }
    (tmp_path / "boxes.json").write_text(json.dumps(coco))
    assert main(["import", str(folder), str(tmp_path / "boxes.json")]) == 0
    assert main(["settings", str(folder), "--engine", "classic"]) == 0
    (folder / "b.png").write_bytes(b"damaged")

    assert main(["outline", str(folder)]) == 1
    said = "".join(capsys.readouterr())
    assert "b.png" in said and "Boxes outlined: 2" in said
    with Project(folder) as project:
        objects = project.objects.shown(image := project.find("a.png"))
        assert not objects.box_only.any()
        for each, disc in zip(objects, discs, strict=True):
            mask = each.runs.to_mask(Box.whole(disc.shape))
            assert (mask & disc).sum() > 0.9 * (mask | disc).sum()
        project.undo()
        assert project.objects.shown(image).box_only.all()
