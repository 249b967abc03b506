"""The small install, and the files in deploy/ as far as they can be run without their engines."""

import configparser
import json
import os
import re
import shlex
import shutil
import sys
from urllib.request import Request, urlopen

import pytest
import yaml
from helpers import ROOT, completed, free_port, json_lines, process, program, wait_for

DEPLOY = ROOT / "deploy"
DOCKERFILE = (DEPLOY / "Dockerfile").read_text()
UNIT = (DEPLOY / "parksight.service").read_text()
TOKEN = "a-token-for-tests"


def lines_of(text):
    return {line.strip() for line in text.splitlines() if line.strip()[:1] not in ("", "#")}


def test_the_small_list_has_the_full_installs_versions():
    setup = configparser.ConfigParser()
    setup.read(ROOT / "setup.cfg")
    small = lines_of((DEPLOY / "requirements.txt").read_text())
    assert small < lines_of(setup["options"]["install_requires"])


def test_the_manual_installs_as_the_image_does():
    def installs(text):
        return re.findall(r"pip install (?:--no-cache-dir )?(-.*)", text)

    assert installs((ROOT / "docs/install.md").read_text()) == installs(DOCKERFILE) * 2


def test_the_compose_file_fits_the_image():
    service = yaml.safe_load((DEPLOY / "compose.yaml").read_text())["services"]["parksight"]
    build = service["build"]
    assert (DEPLOY / build["context"] / build["dockerfile"]).read_text() == DOCKERFILE
    assert f"EXPOSE {service['ports'][0].split(':')[1]}\n" in DOCKERFILE
    assert f"VOLUME {service['volumes'][0].split(':')[1]}\n" in DOCKERFILE


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """The Dockerfile's first stage, run here on just the files that its build may see."""
    folder = tmp_path_factory.mktemp("small")
    source, environment = folder / "source", folder / "environment"
    (source / "deploy").mkdir(parents=True)
    for name in re.findall(r"^!(.*)", (DEPLOY / "Dockerfile.dockerignore").read_text(), re.M):
        (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, source / name)
    first_stage = DOCKERFILE.split("\nFROM ")[1].replace("/opt/parksight", str(environment))
    for line in re.findall(r"^RUN (.*)", first_stage, re.M):
        command = [sys.executable if word == "python" else word for word in shlex.split(line)]
        result = completed(*command, cwd=source, env=outside_the_checkout(PIP_COMPILE="0"))
        assert result.returncode == 0, result.stderr
    return environment


def outside_the_checkout(**variables):
    return {name: value for name, value in os.environ.items() if name != "PYTHONPATH"} | variables


def test_the_commands_work_without_tensorflow(installed, scene, tmp_path):
    def small(words, *arguments, works=True):
        command = installed / "bin/parksight", *words.split(), *arguments
        result = completed(*command, cwd=tmp_path, env=outside_the_checkout())
        assert (result.returncode == 0) == works, result.stderr
        return result

    frames = tmp_path / "frames"
    frames.mkdir()
    shutil.copy(scene.picture, frames)
    small("lot import --out north.json", scene.lot)
    small("lot detect frames --out found.json")
    (line,) = json_lines(small("predict frames --lot north.json --json").stdout)
    assert [space["state"] for space in line["spaces"]] == scene.states()
    assert len(small("watch frames --lot north.json --history h.sqlite").stdout.splitlines()) == 30
    small("report h.sqlite --out report")
    small("suggest frames --lot north.json --count 1 --out suggested.csv")
    (tmp_path / "labels.csv").write_text("frame,space,state\nnorth.jpg,1,occupied\n")
    small("adapt frames --lot north.json --labels labels.csv --out adapted")
    small("apklot segment --out blocks --metres-per-pixel 0.1", scene.picture)
    assert "needs TensorFlow" in small("export bundled --format litert --out m", works=False).stderr


def test_every_module_of_the_service_finds_its_packages(installed):
    parts = ("live", "lots", "outputs", "site", "web")
    files = [file for part in parts for file in (ROOT / "parksight" / part).rglob("*.py")]
    names = [".".join(file.relative_to(ROOT).with_suffix("").parts) for file in files]
    result = completed(installed / "bin/python", "-I", "-c", f"import {', '.join(names)}")
    assert result.returncode == 0, result.stderr


def test_systemd_accepts_the_unit(installed, tmp_path):
    unit = tmp_path / "parksight.service"
    unit.write_text(UNIT.replace("/opt/parksight", str(installed)))
    result = completed(program("systemd-analyze"), "verify", unit)
    assert result.returncode == 0 and unit.name not in result.stderr, result.stderr


def test_the_service_starts_is_healthy_and_stops(installed, scene, tmp_path):
    camera = f"[[camera]]\nsource = '{scene.picture}'\nlot = 'north.json'\n"
    (tmp_path / "site.toml").write_text(camera)
    for file in (scene.lot, scene.picture):
        shutil.copy(file, tmp_path)
    port, variables = free_port(), outside_the_checkout(PARKSIGHT_TOKEN=TOKEN)
    start = re.search(r"^ExecStart=(.*)", UNIT, re.M)[1].replace("/opt/parksight", str(installed))
    start = start.replace("/var/lib/parksight", str(tmp_path))
    health_check = [installed / "bin/python", DEPLOY / "healthcheck.py", port]

    def get(path):
        headers = {"Authorization": f"Bearer {TOKEN}"}
        with urlopen(Request(f"http://127.0.0.1:{port}{path}", headers=headers)) as answer:
            return answer.read().decode()

    command = start.replace("$PARKSIGHT_OPTIONS", f"--port {port}").split()
    with process(*command, cwd=tmp_path, env=variables) as service:
        wait_for(lambda: completed(*health_check, env=variables).returncode == 0)
        assert completed(*health_check, env=variables | {"PARKSIGHT_TOKEN": "wrong"}).returncode
        wait_for(lambda: json.loads(get("/api/site"))["empty"] == 20)
        assert "<html" in get("/") and get("/main.js")
        metrics = get("/metrics")
        assert re.search(r'^parksight_spaces\{.*state="empty"\} 20', metrics, re.M)
        assert completed(program("promtool"), "check", "metrics", input=metrics).returncode == 0
        service.terminate()
        assert service.wait(30) in (0, -15)  # systemd takes both for a clean stop
    assert completed(*health_check, env=variables).returncode
