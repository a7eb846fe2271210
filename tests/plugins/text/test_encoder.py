import json

import numpy as np
import pandas as pd
import pytest
from tests.fixtures.tiny_weights import skip_unless_served, write_bert
from tokenizers import Tokenizer, models, pre_tokenizers, processors

from clust import Context, InputError, Table
from clust.linalg import unit_rows
from clust.threads import limit_threads
from clust_plugins.text.encoder import MODELS, TextEncoder
from clust_plugins.text.items import TextList

RUSSIAN = ["Моя посылка до сих пор не пришла", "Я забыл свой пароль"]
GERMAN = [
    "Ich habe mein Passwort vergessen und bin nun ausgesperrt",
    "Wo ist mein Paket, es kam nie an",
]


@pytest.fixture
def tiny(tmp_path):
    """Reads eight words at a time."""
    words = ["[UNK]", "[CLS]", "[SEP]", "cat", "dog"]
    tokenizer = Tokenizer(models.WordLevel({word: n for n, word in enumerate(words)}, "[UNK]"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    marks = [("[CLS]", 1), ("[SEP]", 2)]
    tokenizer.post_processor = processors.TemplateProcessing("[CLS] $A [SEP]", None, marks)
    tokenizer.save(str(write_bert(tmp_path) / "tokenizer.json"))
    (tmp_path / "sentence_bert_config.json").write_text('{"max_seq_length": 10}')
    return TextEncoder(weights=tmp_path)


def test_a_long_text_is_the_mean_of_its_pieces(tiny):
    cats, dogs, both = tiny.encode_phrases(
        ["cat " * 8, "dog " * 8, "cat " * 8 + "dog " * 8], Context()
    )
    np.testing.assert_allclose(both, unit_rows((cats + dogs)[None])[0], atol=1e-6)
    assert cats @ both < 0.999


def test_past_the_limit_a_text_is_cut_and_the_user_told(tiny):
    items, short = TextList(["cat " * 8 + "dog " * 8, "cat " * 8]), tiny.replace(max_characters=32)
    short.check(context := Context(all_items=items))
    np.testing.assert_array_equal(*short.transform(items, context))
    assert "32 characters were cut there: 1" in context.journal.messages[-1].text
    assert short.cache_key(context) != tiny.cache_key(context)


def test_empty_and_unknown_texts_are_passed_over_but_in_a_table(tiny):
    given, skipped = ["cat", "", "\U0001f600", "dog bird"], {}
    vectors = tiny.transform(TextList(given).reporting_to(skipped), Context())
    assert skipped == {1: "empty", 2: "the model knows none of its characters"}
    rows = tiny.transform(Table(pd.DataFrame({"t": given})), Context())
    np.testing.assert_array_equal(rows[[0, 3]], vectors)


def test_neither_company_nor_threads_change_a_vector(tiny):
    given = ["cat dog " * (n % 9 + 1) for n in range(60)]
    with limit_threads(3):
        together = tiny.encode_phrases(given, Context())
    np.testing.assert_array_equal(together[17], tiny.encode_phrases(given[17:18], Context())[0])


def test_a_folder_says_how_to_pool(tiny):
    key, mean = tiny.cache_key(Context()), tiny.encode_phrases(["cat dog"], Context())
    (tiny.weights / "1_Pooling").mkdir()
    (tiny.weights / "1_Pooling/config.json").write_text(
        json.dumps({"pooling_mode_cls_token": True})
    )
    assert tiny.cache_key(Context()) != key
    assert not np.allclose(mean, tiny.encode_phrases(["cat dog"], Context()), atol=0.01)


def test_other_weights_are_refused_once_fitted(tiny):
    tiny.check(Context())
    write_bert(tiny.weights, depth=1)
    with pytest.raises(InputError, match="not those that the model was fitted with"):
        tiny.check(Context())


def test_other_languages_get_a_message(minilm, messages):
    def said(texts, **options):
        TextEncoder(**options).check(context := Context(all_items=TextList(texts)))
        return [text for _, text in context.journal.messages]

    with pytest.raises(InputError, match=r"text\.model=multilingual"):
        said(RUSSIAN)
    assert "100% of the texts seem not to be English" in said(RUSSIAN, model="english")[0]
    assert "seem not to be English" in said(GERMAN)[0]
    assert said(messages["message"].tolist()) == []


@pytest.mark.slow
@pytest.mark.parametrize("model", MODELS)
def test_it_agrees_with_transformers(model, messages):
    import torch
    from transformers import AutoModel, AutoTokenizer

    skip_unless_served(repository := MODELS[model].repository)
    given = [*messages["message"], *RUSSIAN, *GERMAN]
    batch = AutoTokenizer.from_pretrained(repository)(given, padding=True, return_tensors="pt")
    with torch.no_grad():
        states = AutoModel.from_pretrained(repository)(**batch).last_hidden_state
    expected = unit_rows((states * batch["attention_mask"][..., None]).sum(dim=1).numpy())
    for precision, least in (("fast", 0.995), ("float32", 0.99999)):
        found = TextEncoder(model=model, precision=precision).encode_phrases(given, Context())
        assert (found * expected).sum(axis=1).min() > least
