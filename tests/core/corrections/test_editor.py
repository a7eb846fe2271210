import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from tests.fixtures.results import blobs, read_rows

from clust import InputError, Pipeline, load
from clust.corrections.edits import Merge, Move, Rename, Split, Suggest
from clust.jobs.editing import Editor

POINTS, TRUTH = blobs([40, 30, 20, 10])


@pytest.fixture(scope="module")
def model():
    return Pipeline(n_clusters=4).fit(POINTS)


@pytest.fixture
def folder(model, tmp_path):
    model.save(tmp_path / "run")
    return tmp_path / "run"


def test_edits_last_and_ids_stay(folder):
    editor = Editor(folder)
    editor.apply(Rename(3, " Small   ones "), Merge([1, "small ones"]))
    change = editor.apply(Move([0, 1], "Odd"))
    assert change.summary == "Moved 2 items to cluster 4 (Odd)"
    assert change.items.tolist() == [0, 1]
    loaded = load(folder)
    assert loaded.labels_.tolist() == [4] * 2 + [0] * 38 + [1] * 30 + [2] * 20 + [1] * 10
    assert loaded.run_.clusters.names == {1: "Small ones", 4: "Odd"}
    assert loaded.run_.clusters.intact == [2]
    assert loaded.confidence_[0] == 1


def test_a_split_undoes_a_merge(folder):
    editor = Editor(folder)
    editor.apply(Merge([2, 1]))
    assert editor.apply(Split(2)).items.tolist() == list(range(70, 90))
    assert editor.run.clusters.ids.tolist() == [0, 2, 3, 4]


def test_undo_and_redo_walk_the_history_across_sessions(folder):
    Editor(folder).apply(Merge([0, 1]), Rename(0, "a"))
    Editor(folder).apply(Merge([0, 2]))
    Editor(folder).undo()
    Editor(folder).undo()
    assert load(folder).labels_.tolist() == TRUTH.tolist()
    with pytest.raises(InputError, match="no edit to undo"):
        Editor(folder).undo()
    assert Editor(folder).redo().after.sizes.tolist() == [70, 20, 10]
    Editor(folder).apply(Rename(0, "b"))
    with pytest.raises(InputError, match="no edit to redo"):
        Editor(folder).redo()


def test_a_suggestion_never_replaces_a_given_name(folder):
    change = Editor(folder).apply(Rename(0, "mine"), Suggest({0: "a", 1: "b"}))
    assert change.after.names == {0: "mine", 1: "b"}


def test_moved_items_teach_and_a_preview_saves_nothing(folder):
    editor = Editor(folder)
    editor.apply(Merge([0, 2]))
    editor.apply(Move([89], 0))
    before = (folder / "edits.jsonl").read_bytes()
    preview = editor.preview(move := Move([70, 71], None, teach=True))
    assert preview.followers.tolist() == list(range(72, 89))
    assert (folder / "edits.jsonl").read_bytes() == before
    assert editor.apply(move).items.tolist() == list(range(70, 89))


def test_a_stray_teaches_nothing(folder):
    assert Editor(folder).preview(Move([5], 1, teach=True)).items.tolist() == [5]


@pytest.mark.parametrize(
    ("edits", "cause"),
    [
        ([Merge([1, 1])], "two different"),
        ([Merge([0, 9])], "no cluster 9"),
        ([Merge([0, 1]), Split(1)], "no cluster 1 any more"),
        ([Rename(0, "a"), Rename(1, "A")], "both be named"),
        ([Rename(0, "roses"), Split("rose")], "Did you mean 'roses'"),
        ([Move([100], 0)], "from 0 to 99"),
        ([Move([0], None), Split(4)], "cannot be split"),
    ],
)
def test_a_refused_step_changes_nothing(folder, edits, cause):
    with pytest.raises(InputError, match=cause):
        Editor(folder).apply(*edits)
    assert not load(folder).run_.log.done


def test_a_line_cut_short_at_any_byte_loses_no_earlier_edit(folder):
    editor = Editor(folder)
    editor.apply(Rename(0, "kept"))
    whole = (log := folder / "edits.jsonl").stat().st_size
    editor.apply(Merge([0, 1]))
    content = log.read_bytes()
    for length in range(whole, len(content), 7):
        log.write_bytes(content[:length])
        clusters = Editor(folder).apply(Rename(1, "next")).after
        assert clusters.names == {0: "kept", 1: "next"}
        assert len(Editor(folder).run.log.done) == 2


def test_two_editors_see_each_other(folder):
    one, other = Editor(folder), Editor(folder)
    one.apply(Move([0], None))
    assert other.apply(Move([1], None)).after.of_item[:2].tolist() == [4, 5]
    assert (one.refresh(), one.refresh()) == (True, False)
    assert len(one.run.log.done) == 2


@pytest.mark.slow
def test_processes_that_write_at_once_lose_nothing(folder):
    script = (
        "import sys, pathlib; from clust.jobs.editing import Editor;"
        "from clust.corrections.edits import Move; editor = Editor(pathlib.Path(sys.argv[1]));"
        "[editor.apply(Move([at], None)) for at in range(int(sys.argv[2]), 99, 3)]"
    )
    writers = [subprocess.Popen([sys.executable, "-c", script, folder, str(n)]) for n in range(3)]
    assert [writer.wait() for writer in writers] == [0] * 3
    assert len(np.unique(load(folder).labels_)) == 100


def test_publishing_keeps_a_labels_file_that_the_user_changed(folder):
    editor = Editor(folder)
    editor.apply(Merge([0, 1]))
    assert editor.publish() == []
    editor.undo()
    editor.apply(Merge([0, 2]))
    assert editor.publish() == []
    (labels := folder / "labels.csv").write_text(mine := labels.read_text() + "my note\n")
    assert "labels-1.csv" in editor.publish()[0].text
    assert (folder / "labels-1.csv").read_text() == mine
    assert {row["cluster"] for row in read_rows(labels)} == {"0", "1", "3"}


def test_overwriting_keeps_a_corrected_run_aside(model, folder):
    editor = Editor(folder)
    editor.apply(Merge([0, 1]))
    load(folder).save(folder, overwrite=True)
    assert not (folder / "corrected-1").exists()
    with pytest.warns(UserWarning, match="kept as .*corrected-1"):
        model.recut(2).save(folder, overwrite=True)
    assert load(folder / "corrected-1").n_clusters_ == 3
    with pytest.raises(InputError, match="Another run has replaced"):
        editor.apply(Rename(0, "a"))
    shutil.copy(folder / "corrected-1/edits.jsonl", folder)
    with pytest.raises(InputError, match="belongs to another fit"):
        load(folder)


def test_format_1_can_be_edited_and_its_model_files_stay(tmp_path):
    source = Path(__file__).parents[2] / "fixtures/format_1/run"
    editor = Editor(folder := Path(shutil.copytree(source, tmp_path / "run")))
    count = len(editor.run.clusters.ids)
    editor.apply(Split(0), Rename(0, "first"))
    assert editor.publish() == []
    assert load(folder).n_clusters_ == count + 1
    assert (folder / "model.json").read_bytes() == (source / "model.json").read_bytes()
