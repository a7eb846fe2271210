import shutil
import subprocess
import sys

import numpy as np
import pytest
from tests.fixtures.results import blobs, clust, contents

from clust import Pipeline


@pytest.fixture
def model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    points = blobs([10, 10])[0]
    np.save("x.npy", points)
    np.save("one.npy", points[:1])
    fitted = Pipeline(n_clusters=2).fit("x.npy")
    fitted.save("run")
    return fitted


@pytest.mark.parametrize(
    ("out", "cause"),
    [
        *((name, "own files") for name in ("run/labels.csv", "run/model.json", "b/trials.csv")),
        *((name, "end in .csv") for name in ("o.xlsx", "o")),
    ],
)
def test_predict_writes_only_a_csv_of_its_own(model, tmp_path, capsys, out, cause):
    shutil.copytree("run", "b")
    before = contents(tmp_path)
    assert clust("predict", "run", "one.npy", "--out", out, "--overwrite") == 2
    assert cause in capsys.readouterr().err
    assert contents(tmp_path) == before


def test_predict_may_write_beside_a_run_s_files(model, capsys):
    assert clust("predict", "run", "one.npy", "--out", "run/new.CSV") == 0
    assert "Wrote 1 label to" in capsys.readouterr().out


@pytest.mark.parametrize("command", ["export run {}", "report run", "recut run -k 2 --out {}"])
def test_edits_to_the_labels_are_pointed_out(model, tmp_path, capsys, command):
    assert clust(*command.format("a").split()) == 0
    assert "edited" not in capsys.readouterr().err
    labels = tmp_path / "run/labels.csv"
    labels.write_text(labels.read_text().replace("\n3,", "\n3,1"))
    assert clust(*command.format("b").split()) == 0
    assert "clust edit run --from run/labels.csv" in capsys.readouterr().err


@pytest.mark.parametrize("k", ["2:4", "0", "many"])
def test_recut_takes_one_count(capsys, k):
    assert clust("recut", "run", "-k", k) == 2
    assert "one number of clusters" in capsys.readouterr().err


def test_ctrl_c_in_a_command_prints_one_line(model, monkeypatch, capsys):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("clust.jobs.recutting.recut", interrupt)
    assert clust("recut", "run", "-k", 3) == 130
    assert capsys.readouterr().err == "Interrupted. The same command resumes.\n"


def test_ctrl_c_while_starting_prints_one_line():
    script = (
        "import sys\n"
        "def interrupt(event, details):\n"
        "    if event == 'import' and details[0] == 'typer': raise KeyboardInterrupt\n"
        "sys.addaudithook(interrupt)\n"
        "from clust.cli import main; main(['--help'])"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (130, "Interrupted. The same command resumes.\n")
