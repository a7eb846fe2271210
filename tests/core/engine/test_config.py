import pytest

from clust import InputError
from clust.engine.config import Config, parse_settings


def test_a_layer_wins_option_by_option():
    base = Config.parse(
        {"seed": 1, "refiner": "gat", "options": {"gat": {"heads": 2, "layers": 1}}}
    )
    top = Config.parse({"seed": 0, "refiner": [], "options": {"gat": {"heads": 8}}})
    assert top.over(base) == Config(seed=0, refiner=(), options={"gat": {"heads": 8, "layers": 1}})


@pytest.mark.parametrize(("k", "bounds"), [(4, (4, 4)), ("2:9", (2, 9)), ([2, 9], (2, 9))])
def test_k_is_a_number_or_a_range(k, bounds):
    assert Config.parse({"k": k}).k == bounds


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("k = 0", "at least 1"),
        ("k = '9:2'", "range of K is empty"),
        ("k = 2.5", "whole number"),
        ("threads = 0", "threads must be at least 1"),
        ("refiners = []", "Did you mean 'refiner'"),
        ("options = { heads = 2 }", "a table for each component"),
        ("k =", "Invalid value"),
    ],
)
def test_a_mistake_in_a_file_is_named(tmp_path, text, message):
    (file := tmp_path / "run.toml").write_text(text)
    with pytest.raises(InputError, match=f"run.toml.*{message}"):
        Config.read(file)


def test_settings_are_split_at_the_first_equals_sign():
    given = ["bat+de.de-generations=2", "x.folder=a=b.c"]
    assert parse_settings(given) == {"bat+de": {"de_generations": "2"}, "x": {"folder": "a=b.c"}}
    with pytest.raises(InputError, match=r"NAME\.OPTION=VALUE"):
        parse_settings(["heads=2"])
