import numpy as np
import tifffile
from PIL import Image

from likewise.core.project import Project


def test_a_stroke_spreads_to_all_frames_and_to_the_nearest_first(new_user, tmp_path, picture_of, monkeypatch):
    (tmp_path / "film").mkdir()
    frames = np.stack([picture_of(0)] * 6)
    tifffile.imwrite(tmp_path / "film/f.tif", frames, imagej=True, metadata={"axes": "TYXS"})
    with Project(tmp_path / "film") as project:
        project.configure(engine="classic", scale=1)
        project.refresh()
        ids = project.catalogue.ids()
        for name, rows in (("sky", np.s_[5:25]), ("grass", np.s_[85:95])):
            strokes = np.zeros(frames.shape[1:3], bool)
            strokes[rows, 5:60] = True
            project.paint(ids[1], None, strokes, project.add_class(name))
    user = new_user()
    user.open(tmp_path / "film")
    user.session.open_image(ids[3])
    user.settle()
    assert not any(info.stale for info in user.project.images())

    order, predict = [], (owner := type(user.bench.labelling._labeler))._predict
    monkeypatch.setattr(
        owner, "_predict", lambda self, image, *more: order.append(image) or predict(self, image, *more)
    )
    user.key("1")
    user.drag((30, 10), (30, 60))
    assert [ids.index(image) for image in order] == [4, 1, 2, 5, 0]  # 2 leans on 1, and the open one is saved live
    assert not any(info.stale for info in user.project.images())
    assert np.array_equal(user.frame.shown, user.project.labels(ids[3]))


def test_an_unfamiliar_image_is_marked_in_the_list_and_reviewed_first(taught, images):
    mosaic = np.random.default_rng(0).integers(0, 256, (12, 16, 3), np.uint8).repeat(8, 0).repeat(8, 1)
    Image.fromarray(mosaic).save(images / "9.png")
    taught.session.scan()
    taught.settle()
    taught.command("review")
    odd = taught.project.find("9.png")
    assert taught.session.image_id == taught.session.order[0] == odd
    taught.bench.listing.choose(filter="Unfamiliar")
    taught.settle()
    assert taught.session.order == [odd]
