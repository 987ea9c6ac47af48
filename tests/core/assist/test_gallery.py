import numpy as np
import tifffile

from likewise.core.annotations import Instance, Instances, Runs
from likewise.core.arrays import Box
from likewise.core.assist.gallery import object_entries, rank_objects
from likewise.core.project import Project


def test_doubtful_and_unusual_objects_lead_and_each_is_listed_once_however_many_planes_it_has(tmp_path):
    pixels = np.full((2, 20, 2300), 60, np.uint8)
    pixels[:, :, 2200:] = 250
    tifffile.imwrite(tmp_path / "z.tif", pixels, imagej=True, metadata={"axes": "ZYX"})
    with Project(tmp_path) as project:
        project.refresh()
        project.add_class("cell", counted=True)
        for image in (1, 2):
            masks = [Runs.from_box(Box(2, left, 10 + image, left + 10)) for left in range(20, 2300, 200)]
            found = (Instance(n, 1, runs, confidence=0.55 if n == 5 else 0.9) for n, runs in enumerate(masks, 1))
            project.objects.save_predicted(image, Instances(found), project.predictions.source())
        project.object_editor.accept({1: [1]})
        entries = [object_entries(project, image) for image in (1, 2)]
    assert rank_objects(entries, "doubtful")["id"][0] == 5 and rank_objects(entries, "unusual")["id"][0] == 12
    listed = rank_objects(entries)
    assert set(listed["id"][:2]) == {5, 12} and listed["id"][-1] == 1 and listed["image"].tolist() == [2] * 12
