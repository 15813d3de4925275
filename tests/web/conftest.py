import shutil

import pytest

from tests.recorder.rig import Rig, minute
from tests.web.servers import MARKUP_LABEL


@pytest.fixture(scope="session")
def card(tmp_path_factory, example_models):
    rig = Rig(tmp_path_factory.mktemp("page") / "recorder", example_models / "eso")
    return rig.play(minute(), recorder="ridge", model={"path": str(rig.model), "label": MARKUP_LABEL}).once()


@pytest.fixture
def rig(tmp_path, card):
    """A copy of the card, to change."""
    shutil.copytree(card.folder, tmp_path / "copy")
    rig = Rig(tmp_path / "copy", card.model)
    yield rig
    rig.kill()
