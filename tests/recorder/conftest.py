from pathlib import Path

import pytest

from tests.recorder.rig import HAS_DAEMON, Rig

# The other files test the daemon, and cannot even be imported without POSIX.
_WITHOUT_DAEMON = ("test_config.py", "test_detections.py", "test_plan.py")
if not HAS_DAEMON:
    collect_ignore = [
        path for path in Path(__file__).parent.glob("test_*.py") if path.name not in _WITHOUT_DAEMON
    ]


@pytest.fixture
def rig(tmp_path, example_models):
    rig = Rig(tmp_path / "recorder", example_models / "eso")
    yield rig
    rig.kill()
    print(rig.log)
