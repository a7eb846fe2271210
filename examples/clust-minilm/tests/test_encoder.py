from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from clust_minilm.encoder import MODEL, MiniLm

import clust
from clust.testing import checks

MESSAGES = Path(__file__).parents[1] / "messages.csv"


@pytest.mark.parametrize("check", checks("minilm"), ids=str)
def test_the_contract(check):
    check()


def test_it_finds_the_topics_and_sorts_new_messages(tmp_path):
    model = clust.Pipeline(encoder="minilm").fit(MESSAGES, "topic")
    assert model.n_clusters_ == 4
    assert model.scores_["ari"] > 0.8
    model.save(tmp_path / "run")
    new = pd.DataFrame({"message": ["Where is my package?", "Why did you bill me again?"]})
    assert clust.load(tmp_path / "run").predict(new).tolist() == model.labels_[:2].tolist()


def test_it_gives_what_the_model_cards_recipe_gives():
    from transformers import AutoModel, AutoTokenizer

    texts = ["A rather longer sentence, with a comma.", "Short.", ""]
    batch = AutoTokenizer.from_pretrained(MODEL)(texts, padding=True, return_tensors="pt")
    tokens = AutoModel.from_pretrained(MODEL)(**batch).last_hidden_state
    sums = (tokens * batch["attention_mask"][..., None]).sum(dim=1).numpy(force=True)
    frame = pd.DataFrame({"code": ["a", "b", "c"], "text": [*texts[:2], None]})
    vectors = MiniLm().fit_transform(clust.Table(frame), clust.Context())
    np.testing.assert_allclose(vectors, sums / np.linalg.norm(sums, axis=1)[:, None], atol=1e-5)


def test_a_table_without_text_is_refused():
    with pytest.raises(clust.InputError, match="needs a column of text"):
        clust.Pipeline(encoder="minilm").fit(pd.DataFrame({"a": [1, 2, 3]}))
