"""The manual's examples run as they are written."""

import os
import re
import shutil
import subprocess
import sys
import sysconfig

import pytest

from examples.soundscapes import write_dataset
from tests.conftest import CHECKOUT
from tests.recorder.rig import needs_daemon

PAGES = [CHECKOUT / "README.md", *sorted(CHECKOUT.glob("docs/*.md"))]


def first_example(page, language):
    text = (CHECKOUT / "docs" / f"{page}.md").read_text(encoding="utf-8")
    return re.search(rf"```{language}\n(.*?)```", text, re.DOTALL)[1]


def commands_for(code, language):
    if language == "python":
        return [[sys.executable, "-c", code]]
    if sys.platform == "win32":
        return [["cmd", "/c", line] for line in code.splitlines()]
    return [["bash", "-ec", code]]


@pytest.mark.parametrize(
    ("page", "language"),
    [
        ("export", "sh"),
        ("replay", "sh"),
        pytest.param("recorder", "sh", marks=needs_daemon),
        ("python", "python"),
    ],
)
def test_the_first_example_runs_after_make_demo(example_models, tmp_path, page, language):
    shutil.copytree(example_models, tmp_path / "build" / "models")
    shutil.copytree(CHECKOUT / "examples" / "run", tmp_path / "examples" / "run")
    write_dataset(tmp_path / "build" / "example")
    environment = os.environ | {"PATH": f"{sysconfig.get_path('scripts')}{os.pathsep}{os.environ['PATH']}"}
    printed = ""
    for command in commands_for(first_example(page, language), language):
        done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, encoding="utf-8")
        assert done.returncode == 0, done.stderr
        printed += done.stdout
    assert re.search("whistler|Bout", printed)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / name if name else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings
            ]
