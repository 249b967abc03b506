"""The command as a whole: start-up, the manual, mistakes and the small install."""

import re
import shlex
import sys

import click
from helpers import (
    COMMAND,
    ROOT,
    A,
    completed,
    json_lines,
    refused,
    run,
    run_json,
)

from parksight.cli import main
from parksight.commands.reference import reference
from parksight.web.workspace import Workspace


def test_help_imports_nothing_heavy():
    imports = completed(
        sys.executable, "-X", "importtime", ROOT / "cli.py", "pklot", "--help", check=True
    )
    assert "pretrain" in imports.stdout and not re.search(
        "numpy|cv2|tensorflow|rich", imports.stderr
    )


def test_tensorflow_starts_in_silence(trained, records):
    result = completed(*COMMAND, "-q", "pklot", "evaluate", trained, records, "--json", check=True)
    assert result.stderr == "" and A in json_lines(result.stdout)[0]["cameras"]


def test_the_command_reference_is_current():
    assert (ROOT / "docs/commands.md").read_text() == reference(), "run: make docs"


def test_every_command_in_the_manual_exists_with_its_options():
    pages = [ROOT / "README.md", *ROOT.glob("docs/*.md")]
    text = "\n".join(page.read_text().replace("\\\n", "") for page in pages)
    lines = re.findall(r"^\s*(?:\.venv/bin/)?parksight (.+)$", text, re.MULTILINE)
    assert len(lines) > 40
    for line in lines:
        command, words = main, shlex.split(line, comments=True)
        while isinstance(command, click.Group):
            command = command.commands[words.pop(0)]
        known = {name for option in command.params for name in option.opts + option.secondary_opts}
        assert {word for word in words if word.startswith("--")} <= known, line


def test_every_link_in_the_manual_leads_somewhere():
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]:
        for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / file if file else page
            assert target.exists(), f"{page.name}: {file}"
            if anchor:
                headings = re.findall(r"^#+ (.+)", target.read_text().lower(), re.MULTILINE)
                anchors = [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]
                assert anchor in anchors, f"{page.name}: {file}#{anchor}"


def test_mistakes_are_messages(records, trained, scene, tmp_path):
    train = ["pklot train", records, "--annotation", "box", "--camera"]
    for arguments, cause in [
        ([*train, "NOPE", "--out", tmp_path / "r"], f"no camera NOPE; it has {A}"),
        ([*train, A, "--out", scene.lot / "r"], "north.json"),
        (["pklot evaluate", trained, tmp_path], "no records here"),
        (["pklot evaluate", tmp_path / "typo", records], "no such model"),
        (["apklot evaluate bundled", records], "are for occupancy"),
        (["predict", scene.picture, "--lot", scene.picture], "not valid JSON"),
        (["apklot segment", scene.picture, "--out", tmp_path, "--metres-per-pixel", "nan"], "nan"),
        (
            ["apklot segment", scene.picture, "--out", tmp_path, "--metres-per-pixel", 9],
            "over the limit",
        ),
        (["adapt", scene.folder, "--lot", scene.lot, "--out", scene.folder], "not a run folder"),
        (["pklot grid", records, "--base", trained, "--source", A, "--out", tmp_path], "--base"),
        (["predict", scene.picture, "--csv", scene.lot, "--lot", scene.lot], "is an input"),
        (["demo --out", scene.folder], "not the demo's"),
    ]:
        assert cause in refused(*arguments)


def test_the_demo(tmp_path):
    assert "synthetic" in run("demo --out", tmp_path).stdout
    assert (
        list(tmp_path.glob("overlay/*.jpg")) and (tmp_path / "saved_model/saved_model.pb").exists()
    )
    assert (
        run_json("apklot evaluate", tmp_path / "runs/blocks", tmp_path / "records/apklot")["iou"][
            "mean"
        ]
        > 0.7
    )
    workspace = Workspace(tmp_path / "workspace")
    assert len(workspace.lot().spaces) == 30 and len(workspace.points()) == 6 and workspace.frames()
