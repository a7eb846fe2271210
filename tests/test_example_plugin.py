"""Runs the example plugin's own tests, with its entry points laid out as pip would."""

import os
import subprocess
import sys
import tomllib
from pathlib import Path

EXAMPLE = Path(__file__).parents[1] / "examples/clust-audio"


def test_a_kind_of_input_can_be_added_from_outside(tmp_path):
    groups = tomllib.loads((EXAMPLE / "pyproject.toml").read_text())["project"]["entry-points"]
    (record := tmp_path / "clust_audio-1.dist-info").mkdir()
    (record / "METADATA").write_text("Name: clust-audio\nVersion: 1\n")
    (record / "entry_points.txt").write_text(
        "".join(f"[{group}]\naudio = {points['audio']}\n" for group, points in groups.items())
    )
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", EXAMPLE / "tests"],
        env=os.environ | {"PYTHONPATH": f"{tmp_path}{os.pathsep}{EXAMPLE}"},
        capture_output=True,
        text=True,
    )
    assert "4 passed" in done.stdout, done.stdout
