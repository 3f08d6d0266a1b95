"""The command line, the demo and the wheel."""

import csv
import io
import os
import re
import shutil
import socket
import subprocess
import sys
import zipfile
from pathlib import Path
from urllib.request import urlopen

import pytest
from helpers.studies import configure, cotrial, read_csv, serving

from cotrial import workflows
from cotrial.errors import CotrialError

ROOT = Path(__file__).parents[1]
FOLDERS = (
    "core",
    "analysis",
    "cli",
    "consent",
    "experiment_server",
    "model_eval",
    "stimuli",
    "workflows",
)


@pytest.mark.slow
def test_init_check_and_schedule(tmp_path):
    assert "model-written" in cotrial("init", tmp_path).stdout
    checked = cotrial("check", tmp_path)
    assert checked.returncode == 0
    assert re.search(r"17,108.*tokens.*minutes.*USD", checked.stdout, re.DOTALL)
    printed = cotrial("schedule", tmp_path, "--task", "cloze", "--layout", "interleaved").stdout
    rows = list(csv.DictReader(io.StringIO(printed)))
    assert list(rows[0])[:7] == ["list", "episode", "position", "item", "role", "exposure", "lag"]
    assert {row["role"] for row in rows} == {"practice", "target", "filler", "control"}
    assert not (tmp_path / "data").exists()

    with (tmp_path / "frames.csv").open("a") as file:
        file.write("The beaches were full of ___.,crabs,filler\n")
    checked = cotrial("check", tmp_path)
    assert checked.returncode == 1
    assert "'beach' is in the frame" in checked.stderr


@pytest.mark.slow
def test_a_mistake_ends_in_one_line_without_a_traceback(study):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        for arguments, words in [
            (["check", study / "nowhere"], "no study.toml"),
            (["init", study / "new", "--words", "[red]gone.csv"], "Cannot read [red]gone.csv"),
            (["report", study], "no responses yet"),
            (["simulate", study, "--participants", 10**6], "between 0 and"),
            (["serve", study, "--port", taken.getsockname()[1]], "another --port"),
            (["demo", study], "holds a study already"),
        ]:
            done = cotrial(*arguments)
            assert done.returncode == 1
            assert words in done.stderr.splitlines()[-1]
            assert "Traceback" not in done.stderr


def test_a_missing_extra_is_named(study, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(CotrialError, match=r"pip install \"\.\[models\]\""):
        workflows.run(study)


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """The source that it was built from, and the folder that it is unpacked in."""
    root = tmp_path_factory.mktemp("wheel")
    source, site = root / "source", root / "site"
    ignored = shutil.ignore_patterns(".*", "node_modules", "vendor", "build", "demo", "*.egg-info")
    shutil.copytree(ROOT, source, ignore=ignored)
    subprocess.run([sys.executable, "-m", "build", "--outdir", root, source], check=True)
    with zipfile.ZipFile(next(root.glob("*.whl"))) as archive:
        archive.extractall(site)
    return source, site


def from_wheel(site, folder, without=()):
    """A command and its options: in an ASCII locale, with a user's own analysis.py in the way."""
    (folder / "analysis.py").write_text("raise SystemExit('the wrong analysis')")
    script = (
        f"import sys; sys.modules.update(dict.fromkeys({list(without)}));"
        f"import cotrial.cli.app as cli; assert cli.__file__.startswith({str(site)!r}); cli.main()"
    )
    locale = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    environment = os.environ | locale | {"PYTHONPATH": str(site)}
    return [sys.executable, "-c", script], {"cwd": folder, "env": environment}


@pytest.mark.slow
def test_the_wheels_demo_does_the_whole_job(wheel, tmp_path):
    """With the smallest real model, since the demo's own pair takes minutes."""
    command, options = from_wheel(wheel[1], tmp_path)
    arguments = ["demo", "--model", "HuggingFaceTB/SmolLM2-135M"]
    assert b"cotrial serve demo" in subprocess.check_output([*command, *arguments], **options)
    rows = read_csv(tmp_path / "demo" / "report" / "profiles.csv")
    assert {row["problem"] for row in rows} == {""}
    assert len({(row["agent_kind"], row["task"], row["layout"]) for row in rows}) == 6


@pytest.mark.slow
def test_the_wheel_is_whole_and_serves_without_the_extras(wheel, study, tmp_path):
    source, site = wheel
    for folder in FOLDERS:
        packaged = site / "cotrial" / folder.removeprefix("core")
        for path in (source / folder).rglob("*.*"):
            assert path.suffix == ".pyc" or (packaged / path.relative_to(source / folder)).is_file()

    command, options = from_wheel(site, tmp_path, ["torch", "pandas", "numpy", "scipy"])
    configure(study, title="From the wheel, déjà")
    with serving(study, command=command, **options) as url:
        with urlopen(url) as reply:
            assert "From the wheel, déjà".encode() in reply.read()
        with urlopen(f"{url}static/vendor/jspsych.js") as reply:
            assert b"initJsPsych" in reply.read()
    (tmp_path / "lab.csv").write_text("pid,word,rt_ms\nzoë,thé,500\n", encoding="utf-8")
    for arguments in (["simulate"], ["import", "lab.csv"], ["export", "--out", tmp_path / "out"]):
        subprocess.run([*command, arguments[0], study, *arguments[1:]], check=True, **options)
    for name, extra in (("report", b"analysis"), ("power", b"analysis"), ("run", b"models")):
        done = subprocess.run([*command, name, study], capture_output=True, check=False, **options)
        assert b'pip install ".[%s]"' % extra in done.stderr


@pytest.mark.slow
def test_no_command_imports_what_it_does_not_need(study):
    script = (
        "import sys; from cotrial.cli.app import app; app(sys.argv[1:], standalone_mode=False);"
        "print(*{'torch', 'pandas', 'sqlalchemy'} & sys.modules.keys(), end='.')"
    )
    for arguments, allowed in [
        (["--help"], set()),
        (["check", study], set()),
        (["simulate", study, "--participants", "3"], set()),
        (["export", study, "--out", study / "out"], {"sqlalchemy"}),
        (["preregister", study], {"sqlalchemy", "pandas"}),
        (["report", study], {"sqlalchemy", "pandas"}),
    ]:
        printed = subprocess.check_output([sys.executable, "-c", script, *arguments], text=True)
        assert set(printed.splitlines()[-1].removesuffix(".").split()) <= allowed
