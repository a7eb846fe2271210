import json
import re
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score
from tests.fixtures.results import clust, read_rows
from tests.fixtures.tiny_weights import skip_unless_served, write_dinov2, write_siglip

from clust import Context, Groups, Pipeline, load
from clust.inputs.images.naming import choose_names
from clust.inputs.images.sample import write_sample
from clust.inputs.images.vocabulary import VECTORS, Vocabulary

WORDS = Vocabulary(
    ["pug", "beagle", "rose", "ferry", "red"],
    [("animals", "dogs"), ("animals", "dogs"), ("flowers",), ("boats",), ("qualities",)],
)


def pictures(**odds):
    return np.tile([odds.get(word, -15.0) for word in WORDS.words], (6, 1))


def names(clusters, *parents):
    members = [np.arange(6) + 6 * at for at in range(len(clusters))]
    parent = np.full(len(clusters) + len(parents), -1)
    for at, children in enumerate(parents):
        parent[children] = len(clusters) + at
        members.append(np.concatenate([members[child] for child in children]))
    odds = [np.concatenate(clusters)[rows] for rows in members]
    return choose_names(odds, Groups(members, len(clusters), parent, None, None, None), WORDS)


def test_parents_get_more_general_names():
    clusters = [pictures(pug=0), pictures(beagle=0, pug=-2), pictures(rose=0), pictures(ferry=0)]
    assert names(clusters, [0, 1], [2, 3]) == [
        "pug",
        "beagle",
        "rose",
        "ferry",
        "dogs",
        "rose, ferry",
    ]


def test_a_parent_is_not_called_after_its_larger_part_or_like_another():
    clusters = [pictures(pug=0), pictures(pug=0, red=-4), pictures(beagle=0), pictures(ferry=0)]
    assert names(clusters, [0, 1, 2])[-1] == "dogs"
    assert names([*clusters[1:3]] * 2, [0, 1], [2, 3])[-2:] == ["pug, beagle"] * 2
    assert names([np.vstack([pictures(pug=0)[:3], pictures(beagle=0)[:3]])]) == ["pug, beagle"]


def test_namesakes_are_told_apart_and_nothing_is_guessed():
    clusters = [pictures(rose=0, red=-4), pictures(rose=0), pictures(ferry=-11), pictures(red=0)]
    assert names(clusters) == ["rose, red", "rose", "", ""]


def test_a_run_of_another_encoder_is_named_on_request(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    write_sample("photos")
    write_dinov2(tmp_path / "dinov2"), write_siglip(tmp_path / "siglip")
    fit = ["--encoder", "dinov2", "--set", "dinov2.weights=dinov2", "-k", "3", "--out", "run"]
    assert clust("pipeline", "photos", *fit) == 0
    assert "clust name run" in capsys.readouterr().out
    labels = load("run").labels_
    (tmp_path / "words.txt").write_text("cat\ndog\n")
    assert clust("name", "run", "--from", "words.txt", "--set", "siglip.weights=siglip") == 0
    named = load("run")
    assert len(set(named.names_.values())) == 3
    assert {name.split(" (")[0] for name in named.names_.values()} <= {
        "cat",
        "dog",
        "no clear name",
    }
    np.testing.assert_array_equal(named.labels_, labels)


@pytest.mark.slow
def test_the_shipped_vectors_are_those_of_the_words():
    skip_unless_served("google/siglip-base-patch16-224")
    context, vocabulary = Context(), Vocabulary.everyday()
    siglip = context.build("encoder", "siglip")
    assert np.load(VECTORS)["mark"] == vocabulary.mark(siglip, context)
    fresh = Vocabulary(vocabulary.words[::150], []).encoded(siglip, context)
    assert (fresh * vocabulary.vectors(siglip, context)[::150]).sum(axis=1).min() > 0.99


@pytest.mark.slow
def test_siglip_names_its_clusters_by_itself(shared_data):
    skip_unless_served("google/siglip-base-patch16-224")
    folders = sorted(shared_data.glob("photos/flowers/*/"))
    paths = [path for folder in folders for path in sorted(folder.iterdir())[:8]]
    found = Pipeline(encoder="siglip", n_clusters=5).fit(paths).names_.values()
    assert {name.split(",")[0] for name in found} >= {"daisy", "dandelion", "sunflower"}


@pytest.mark.slow
def test_the_default_groups_names_and_predicts_photos_with_the_real_weights(tmp_path, monkeypatch):
    skip_unless_served("google/siglip-base-patch16-224")
    monkeypatch.chdir(tmp_path)
    write_sample("all")
    subjects = "cat", "coffee", "rocket"
    for folder, numbers in (("photos", range(4)), ("new", [4])):
        Path(folder).mkdir()
        for subject, number in product(subjects, numbers):
            Path(f"all/{subject}/{number:02}.png").rename(f"{folder}/{subject}{number}.png")
    assert clust("pipeline", "photos", "--out", "run") == 0
    assert [*json.loads(Path("run/run.json").read_text())["views"]] == ["dinov2", "siglip"]
    fitted = load("run")
    assert adjusted_rand_score(np.arange(12) // 4, fitted.labels_) == 1
    found = [fitted.names_[cluster] for cluster in fitted.labels_[::4]]
    assert all(map(re.search, ("cat", "coffee|espresso", "rocket"), found)), found
    assert clust("predict", "run", "new", "--out", "new.csv") == 0
    assert [row["name"] for row in read_rows("new.csv")] == found
