"""Text from a file to named clusters, with the real model."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score
from tests.fixtures.results import clust
from tests.fixtures.tiny_weights import skip_unless_served

from clust import ClustWarning, Context, Groups, InputError, Pipeline, load
from clust.vectors.distinct import DistinctRows
from clust_plugins.text.encoder import MODELS, TextEncoder
from clust_plugins.text.items import TextList
from clust_plugins.text.phrases import STOP_WORDS, phrases_of, stems, words_of

pytestmark = pytest.mark.usefixtures("minilm")


def test_a_table_is_clustered_named_predicted_and_exported(messages, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    messages.loc[3, "message"] = " "
    messages.assign(day="23/04/2024").to_csv("in.csv", index=False)
    assert clust("pipeline", "in.csv", "-k", "4", "--out", "run") == 0
    fitted = load("run")
    assert fitted.skipped_ == [("3", "empty")]
    assert adjusted_rand_score(messages["topic"].drop(3), fitted.labels_) > 0.85
    battery = fitted.names_[fitted.labels_[6]]
    assert "battery" in battery
    assert battery in capsys.readouterr().out

    new = pd.DataFrame({"day": ["03/04/2024", "05/06/2024"], "Message": ["Battery drains", "404"]})
    new.to_csv("new.csv", index=False)
    assert clust("predict", "run", "new.csv", "--out", "found.csv") == 0
    assert pd.read_csv("found.csv")["name"][0] == battery

    assert clust("export", "run", "sorted") == 0
    exported = pd.read_csv("sorted/clustered.csv")
    assert np.flatnonzero(exported["cluster"].isna()).tolist() == [3]
    assert exported["cluster_name"][7] == battery

    assert clust("recut", "run", "-k", "7", "--out", "finer") == 0
    assert len(set(load("finer").names_.values())) == 7


def test_documents_take_the_users_words_into_their_folders(messages, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "notes").mkdir()
    for at, text in enumerate([*messages["message"], messages["message"][0].upper()]):
        (tmp_path / f"notes/{at:02}.md").write_text(text)
    (tmp_path / "words.txt").write_text("battery\n\n=billing/invoices?\ndelivery\nlogin\nopera\n")
    assert clust("pipeline", "notes", "-k", "4", "--out", "run") == 0
    assert clust("name", "run", "--from", "words.txt") == 0
    assert clust("export", "run", "sorted") == 0
    folders = {path.name: path.parent.name.split(" ", 1)[1] for path in tmp_path.glob("sorted/*/*")}
    found = [folders[f"{at:02}.md"] for at in range(4)]
    assert found == ["delivery", "billing invoices", "login", "battery"]
    assert load("run").duplicate_of_[40] == 0
    messages[["topic", "message"]].assign(topic="login").to_csv("new.csv", index=False)
    assert clust("predict", "run", "new.csv", "--out", "found.csv") == 0
    assert pd.read_csv("found.csv")["name"].tolist()[:2] == ["delivery", "'=billing/invoices?"]


def test_names_ignore_order_and_repeat_no_word(messages):
    with pytest.warns(ClustWarning, match="Skipped item 40: empty"):
        fitted = Pipeline(n_clusters=4).fit([*messages["message"], None])
    assert fitted.labels_[40] == -1
    assert fitted.names_ == Pipeline(n_clusters=4).fit(messages["message"][::-1]).names_
    for name in fitted.names_.values():
        parts = [stems(phrase.lower()) for phrase in name.split(", ")]
        assert sum(map(len, parts)) == len(set().union(*parts))
    assert set(fitted.name(["opera", "volcano"]).names_.values()) >= {"no clear name"}


def test_copies_of_a_text_without_a_phrase_are_called_by_it(messages):
    fitted = Pipeline(n_clusters=5).fit([*messages["message"], *["Thanks!"] * 50])
    assert fitted.names_[0] == "Thanks!"
    with pytest.raises(InputError, match="give texts as a list"):
        fitted.predict("Thank you")


@pytest.mark.slow
def test_other_languages_are_named_without_their_stop_words():
    skip_unless_served(MODELS["multilingual"].repository)
    russian = ["Посылка не пришла", "Где посылка?", "Курьер не привёз, посылка пропала"]
    chinese = ["我忘记了密码", "无法重置密码", "我的密码不能用了"]
    options = {"text": {"model": "multilingual"}}
    fitted = Pipeline(n_clusters=2, options=options).fit(russian + chinese)
    parcel, password = (fitted.names_[cluster] for cluster in fitted.labels_[[0, 3]])
    assert "посылка" in parcel
    assert "не" not in parcel.split(", ")
    assert "密码" in password


def test_a_parent_has_the_word_that_its_parts_share():
    where = ["in London", "last night", "at the shop", "on Monday", "abroad", "again"]
    kinds = [
        "My card was stolen",
        "My card has expired",
        "The pizza was cold",
        "A burnt pizza came",
    ]
    given = [f"{kind} {place}" for kind in kinds for place in where]
    members = [*np.arange(24).reshape(4, 6), *np.arange(24).reshape(2, 12)]
    values = (encoder := TextEncoder()).encode_phrases(given, Context())
    rows = DistinctRows.each_alone(24)
    groups = Groups(members, 4, np.array([4, 4, 5, 5, -1, -1]), encoder, values, rows)
    names = TextList(given).name_groups(groups, Context())
    assert all(map(str.__contains__, names, ["stolen", "expired", "cold", "burnt"]))
    assert names[4:] == ["card", "pizza"]


def test_phrases_end_at_punctuation_in_any_script():
    def phrases(text):
        return set(phrases_of(words_of(text), STOP_WORDS))

    found = phrases("The rate of exchange, 12 top-ups: see https://a.example/b <br>")
    assert found == {"rate", "exchange", "rate of exchange", "top-ups", "see"}
    assert phrases("Reuters Reuters: set a new") == {"reuters", "set"}
    assert phrases("मेरा पासवर्ड।") == {"मेरा", "पासवर्ड", "मेरा पासवर्ड"}
    assert phrases("忘记密码。了") >= {"忘记", "密码", "忘记密码"}


def test_names_follow_a_merge_and_a_split_in_the_same_step(messages):
    fitted = Pipeline(n_clusters=4).fit(messages["message"])
    first, (parcel, battery) = fitted.names_, fitted.labels_[[0, 3]].tolist()
    fitted.edit(merge=[parcel, battery])
    assert fitted.names_[parcel] != first[parcel]
    fitted.edit(split=parcel)
    assert len(set(fitted.names_.values())) == 4
    assert "battery" in fitted.names_[fitted.labels_[3]]
    fitted.edit(undo=True)
    fitted.edit(undo=True)
    assert fitted.names_ == first


def test_an_exported_table_with_ids_corrects_its_run(messages, tmp_path):
    fitted = Pipeline(n_clusters=4, id="ticket")
    messages.assign(Ticket=np.arange(40) + 500).to_csv(tmp_path / "in.csv", index=False)
    fitted.fit(tmp_path / "in.csv").export(tmp_path / "out")
    table = pd.read_csv(file := tmp_path / "out/clustered.csv")
    table.loc[0, "cluster"] = other = int(fitted.labels_[3])
    table[::-1].to_csv(file, index=False)
    assert [(item, to) for item, _, to in fitted.edit(from_=file).moves] == [("500", other)]


def test_one_row_of_the_fitted_frame_is_one_text(messages):
    fitted = Pipeline(n_clusters=4).fit(messages)
    assert fitted.predict(messages.iloc[3]).tolist() == [fitted.labels_[3]]
    assert np.array_equal(fitted.predict(messages["message"]), fitted.labels_)
    with pytest.raises(InputError, match="its values as a list"):
        Pipeline().fit(messages["message"].to_dict())


def test_text_beside_other_columns_is_checked_and_encoded_once(messages, tmp_path, monkeypatch):
    frame, counts = messages[["message"]].assign(stars=np.arange(40) % 5), []
    frame.loc[0, "message"] = None
    encode = TextEncoder.encode_phrases
    monkeypatch.setattr(
        TextEncoder, "encode_phrases", lambda *given: counts.append(len(given[1])) or encode(*given)
    )
    fitted = Pipeline(n_clusters=4, column={"message": "text"}).fit(frame)
    assert sum(counts) <= 40
    assert adjusted_rand_score(messages["topic"][1:], fitted.labels_[1:]) > 0.85
    fitted.save(tmp_path / "run")
    assert load(tmp_path / "run").predict(frame[:1]).tolist() == [fitted.labels_[0]]
    russian = frame.assign(message=[f"Посылка {number} не пришла" for number in range(40)])
    with pytest.raises(InputError, match=r"text\.model=multilingual"):
        Pipeline(column={"message": "text"}).fit(russian)
