import os
from pathlib import Path

import pytest

os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")


@pytest.fixture(scope="session", autouse=True)
def private_folders(tmp_path_factory):
    """Tests never read or fill the user's feature cache or backups."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LIKEWISE_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("LIKEWISE_BACKUPS", str(tmp_path_factory.mktemp("backups")))
        yield


@pytest.fixture(scope="session")
def shared():
    """The folder of public data and format samples beside the checkout."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("no shared folder beside the checkout")
    return folder


@pytest.fixture(scope="session")
def backbone(private_folders):
    """For tests that need the default backbone's weights. Without them they skip, except under CI."""
    from likewise.core.errors import BackboneUnavailable
    from likewise.core.features.backbone import DEFAULT_BACKBONE, make_backbone

    try:
        make_backbone(DEFAULT_BACKBONE).load()
    except BackboneUnavailable as error:
        if os.environ.get("CI"):
            raise
        pytest.skip(str(error))
