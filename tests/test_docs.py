"""The manual's examples run as they are written, and its links and the help lead somewhere."""

import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig

import pytest

from eso_edge.cli.commands import COMMANDS, COMMANDS_BY_JOB
from eso_edge.cli.main import parse
from examples.soundscapes import write_dataset
from tests.conftest import CHECKOUT
from tests.recorder.rig import needs_daemon

PAGES = [CHECKOUT / "README.md", CHECKOUT / "CHANGELOG.md", *sorted(CHECKOUT.glob("docs/*.md"))]
PAGES_FOR_DEVELOPERS = {"accuracy.md", "architecture.md", "speed.md"}
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def code_blocks(page, language=r"\w*"):
    return re.findall(
        rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE
    )


def assert_parses(command):
    before_pipe = command.split("|")[0]
    words = shlex.split(before_pipe, comments=True)[1:]
    # Wrong usage raises SystemExit, which fails the test.
    assert parse(words).run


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
def test_the_first_example_runs_after_make_demo(cli, tmp_path, page, language):
    shutil.copytree(CHECKOUT / "examples" / "run", tmp_path / "examples" / "run")
    assert cli("export", tmp_path / "examples" / "run", "-o", tmp_path / "build" / "models").status == 0
    write_dataset(tmp_path / "build" / "example")
    environment = os.environ | {"PATH": f"{sysconfig.get_path('scripts')}{os.pathsep}{os.environ['PATH']}"}
    code = code_blocks(CHECKOUT / "docs" / f"{page}.md", language)[0]
    printed = ""
    for command in commands_for(code, language):
        done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, encoding="utf-8")
        assert done.returncode == 0, done.stderr
        printed += done.stdout
    assert re.search("whistler|Bout", printed)


def test_the_readme_shows_what_the_demo_prints(cli, tmp_path):
    write_dataset(tmp_path)
    bouts = tmp_path / "bouts.csv"
    assert cli("export", CHECKOUT / "examples" / "run", "-o", tmp_path / "models").status == 0
    assert (
        cli("replay", tmp_path / "models" / "eso", tmp_path / "Audio" / "test_01.wav", "-o", bouts).status
        == 0
    )
    compare = [
        sys.executable,
        CHECKOUT / "examples" / "compare.py",
        bouts,
        tmp_path / "Annotations" / "test_01.svl",
    ]

    printed = subprocess.run(compare, capture_output=True, encoding="utf-8", check=True).stdout

    assert printed.strip() == code_blocks(CHECKOUT / "README.md", "text")[0].strip()


@each_page
def test_every_command_has_only_options_that_exist(page):
    for block in code_blocks(page):
        for command in re.findall(r"^(?:\$ )?(eso-edge .*)", block.replace("\\\n", ""), re.MULTILINE):
            assert_parses(command)
        assert "../shared" not in block or page.name in PAGES_FOR_DEVELOPERS


@each_page
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / name if name else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings
            ]


def test_the_readme_links_to_every_page():
    readme = (CHECKOUT / "README.md").read_text(encoding="utf-8")
    assert [page.name for page in CHECKOUT.glob("docs/*.md") if f"(docs/{page.name})" not in readme] == []


def test_help_lists_each_command_under_its_job(cli):
    paragraphs = cli("--help").out.split("\n\n")
    for job, commands in COMMANDS_BY_JOB.items():
        (paragraph,) = [paragraph for paragraph in paragraphs if paragraph.startswith(job)]
        assert [line.split()[0] for line in paragraph.splitlines()[1:]] == list(commands)


@pytest.mark.parametrize("name", COMMANDS)
def test_a_commands_help_ends_with_an_example_that_parses(cli, name):
    example = cli(name, "--help").out.splitlines()[-1].strip()
    assert example.startswith(f"eso-edge {name} ")
    assert_parses(example)


def test_an_unknown_command_is_wrong_usage(cli):
    outcome = cli("replya", "models/eso")
    assert outcome.status == 2
    assert "there is no command 'replya'" in outcome.err
