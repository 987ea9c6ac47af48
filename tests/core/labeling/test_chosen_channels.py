import numpy as np
import pytest
import tifffile

from likewise.core import Labeler, LikewiseError, load_model, open_image, save_model


def test_the_engine_sees_only_the_chosen_channels_and_so_does_its_model(tmp_path):
    """Channels 1 and 2 both fit the example, but they disagree in the other image."""
    labels = (np.indices((48, 64))[1] >= 32).astype(np.int16)
    noise = np.random.default_rng(0).integers(0, 20, (48, 64, 4))
    example = (noise + 200 * np.dstack([labels, labels, 0 * labels, 0 * labels])).astype(np.uint8)
    other = example.copy()
    other[..., 1] = example[:, ::-1, 1]
    tifffile.imwrite(tmp_path / "a.tif", example, photometric="minisblack", planarconfig="contig")
    for channels, expected in (([1], labels), ([2, 4], 1 - labels)):
        labeler = Labeler("ab", "classic", settings={"channels": channels}, scale=1)
        labeler.teach("a", open_image(tmp_path / "a.tif"), labels, stamp="the same")
        save_model(labeler, tmp_path / "model", [(0, 0, 0), (9, 9, 9)])
        for each in (labeler, load_model(tmp_path / "model")[0]):
            assert (each.label(other).labels == expected).mean() > 0.9
    with pytest.raises(LikewiseError, match="channel 4, but the image has 3"):
        labeler.label(other[..., :3])
    with pytest.raises(LikewiseError, match="numbers from 1"):
        Labeler("ab", "classic", settings={"channels": [0]})
