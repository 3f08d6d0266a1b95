"""The released commits, taken from git, so that tests can open what they really stored."""

import io
import os
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
COMMITS = ("8cc1938", "8b6ddff")
FOLDERS = ("analysis", "cli", "consent", "experiment_server", "model_eval", "stimuli", "workflows")


def released(commit, tmp_path_factory):
    """A function that runs a script with that commit's cotrial and its tests' helpers, and gives
    what it printed. Further arguments go to the script."""
    tree = tmp_path_factory.getbasetemp() / f"released-{commit}"
    if not tree.exists():
        archive = subprocess.run(["git", "archive", commit], cwd=ROOT, capture_output=True)
        if archive.returncode:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"git has no commit {commit}")
        with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
            files.extractall(tree, filter="data")
        (tree / "site").mkdir()
        (tree / "core").rename(tree / "site" / "cotrial")
        for folder in FOLDERS:
            (tree / folder).rename(tree / "site" / "cotrial" / folder)

    def run(script, *arguments):
        path = os.pathsep.join([str(tree / "site"), str(tree / "tests")])
        check = f"import cotrial; assert cotrial.__file__.startswith({str(tree)!r})\n"
        command = [sys.executable, "-P", "-c", check + script, *map(str, arguments)]
        return subprocess.check_output(command, env=os.environ | {"PYTHONPATH": path}, text=True)

    return run
