import numpy as np
import pandas as pd
import pytest
from PIL import Image

from clust import InputError
from clust.inputs.reading import read_input


def texts(dataset):
    return [text for _, text in dataset.items.each()]


@pytest.mark.parametrize("wrap", [list, tuple, np.array, pd.Series])
def test_strings_are_texts(messages, wrap):
    given = messages["message"].tolist()
    assert texts(read_input(wrap(given))) == given


def test_gaps_keep_their_places():
    items = read_input(
        pd.Series(["\x1b[1;32ma b\x1b[0m", None, " ", "half \ud83d", pd.NA], dtype=object)
    ).items
    skipped = {}
    assert list(items.reporting_to(skipped).each()) == [(0, "a b"), (3, "half")]
    assert skipped == dict.fromkeys([1, 2, 4], "empty")


def test_paths_stay_files(tmp_path):
    paths = [str(tmp_path / name) for name in ("a.png", "b.png")]
    with pytest.raises(InputError, match=r"a\.png is missing"):
        read_input(paths)
    for path in paths:
        Image.new("RGB", (8, 8)).save(path)
    assert read_input(paths).items.kind == "images"
    assert read_input(["I sent you a.png", "It is lost", "x" * 5000, "\0"]).items.kind == "text"


@pytest.mark.parametrize("name", ["t.csv", "t.jsonl", "t.parquet"])
def test_a_table_whose_substance_is_text(messages, tmp_path, name):
    frame, path = messages.assign(stars=np.arange(40) % 5), tmp_path / name
    write = {
        ".csv": lambda: frame.to_csv(path, index=False),
        ".jsonl": lambda: frame.to_json(path, orient="records", lines=True),
        ".parquet": lambda: frame.to_parquet(path),
    }
    write[path.suffix]()
    for columns in (None, ["message"]):
        dataset = read_input(path, columns=columns)
        assert texts(dataset) == messages["message"].tolist()
        assert set(dataset.items.cells()) == {"message", "topic", "stars"}
    assert read_input(path, columns=["topic", "stars"]).items.kind == "table"


def test_other_tables_stay_tables(messages):
    numbers = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 12))).add_prefix("x")
    few = numbers.iloc[:, :2]
    for frame in (
        numbers.assign(remark=messages["message"]),
        few.assign(remark=messages["message"].where(np.arange(40) < 8)),
        few.assign(
            name=[f"Smith, Mrs. John Bradley (Anna Mae{chr(97 + n % 26)})" for n in range(40)]
        ),
        few.assign(address=[f"{n} Main Street\nFlat 2\nLeeds LS{n} 4AB" for n in range(40)]),
        few.assign(answer=["I do not agree with this at all", "I agree with all of this"] * 20),
        messages[["topic"]],
    ):
        assert read_input(frame).items.kind == "table"


def test_columns_of_text_are_joined_and_short_ones_read_alone(messages):
    both = pd.DataFrame({"title": messages["message"], "body": messages["message"].str.lower()})
    assert texts(read_input(both))[0] == "\n".join(both.iloc[0])
    queries = messages["message"].str.split().str[-2:].str.join(" ").to_frame()
    assert read_input(queries).items.kind == "text"
    chinese = pd.DataFrame(
        {"n": range(30), "t": [f"我的包裹还没有到请帮我查一下{n}" for n in range(30)]}
    )
    assert read_input(chinese).items.columns == ["t"]


def test_the_text_encoder_needs_a_column_of_text():
    with pytest.raises(InputError, match="no column of text"):
        read_input(pd.DataFrame({"a": [1.5, 2.5]}), prefer=["text"])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_file_of_lines_and_a_folder_as_windows_saves_them(messages, tmp_path, encoding):
    lines = [*messages["message"], "The café, I fear, is closed for the soirée."]
    (path := tmp_path / "lines.TXT").write_bytes("\r\n".join([*lines, "", ""]).encode(encoding))
    assert texts(read_input(path)) == lines
    assert texts(read_input(tmp_path)) == ["\n".join(lines)]


@pytest.mark.parametrize("separator", ["\t", ",", ", ", " "])
def test_a_table_may_end_in_txt(tmp_path, separator):
    rows = [separator.join([f"{n}.5", "red", f"kind{'abc'[n % 3]}", "round"]) for n in range(20)]
    (path := tmp_path / "table.txt").write_text("\n".join(rows))
    assert read_input(path).items.kind == "table"


def test_markup_is_not_read_but_tells_copies_apart(tmp_path):
    page = "[![Build](https://a.example/b.svg)](https://a.example) <b>See</b> the [guide]({}).\n---"
    (tmp_path / "a.md").write_text(page.format("one.md"))
    (tmp_path / "b.md").write_text(page.format("two.md"))
    (tmp_path / "c.rst").write_text("Title\n=====\n.. image:: x.png\n   :alt: badge\nBody")
    (tmp_path / "d.md").write_text("https://a.example")
    dataset = read_input(tmp_path)
    found = [" ".join(text.split()) for text in texts(dataset)]
    assert found == ["See the [guide] .", "See the [guide] .", "Title Body", "https://a.example"]
    assert not dataset.items.same(0, 1)


def test_captions_and_licences_give_way_to_their_photos(tmp_path):
    (tmp_path / "captions").mkdir()
    for name in "abc":
        Image.new("RGB", (8, 8)).save(tmp_path / f"{name}.jpg")
        for beside in (
            "{}.txt",
            "{}.jpg.txt",
            "{}_licence.md",
            "captions/{}-1.txt",
            "captions/{}.txt",
        ):
            (tmp_path / beside.format(name)).write_text("A black square on a wall.")
    assert read_input(tmp_path).names == ["a.jpg", "b.jpg", "c.jpg"]
    assert len(read_input(tmp_path, prefer=["documents"]).items) == 15
    for number in range(10):
        (tmp_path / f"note{number}.md").write_text("# A note")
    assert read_input(tmp_path).items.kind == "documents"


@pytest.mark.parametrize(
    "front",
    [
        "---\ndate: 2024-01-02\ntitle: Rent\ntags:\n  - daily\n---\n",
        "+++\r\ntitle = Rent\r\nauthor = 'Sam'\r\n+++\r\n",
        "---\nRent\n\n---\n",
    ],
)
def test_of_front_matter_only_the_subject_is_read(tmp_path, front):
    (tmp_path / "a.md").write_text(f"{front}It is due.")
    assert texts(read_input(tmp_path))[0].split() == ["Rent", "It", "is", "due."]


def test_html_around_a_message_is_not_read():
    mail = '<style>p {color: red}</style><DIV class="x"><p>Q&amp;A&nbsp;fails</p><br /></DIV>'
    plain = ["Is List<String> sorted?", "If a<b and b>c, mail <NAME> at R&D", "a?x=1&copy=2"]
    found = texts(read_input([mail, *plain]))
    assert found[0].split() == ["Q&A", "fails"]
    assert found[1:] == plain


def test_a_number_among_messages_is_one_too():
    assert texts(read_input(pd.Series(["It broke", 404, None, "Why?"]))) == [
        "It broke",
        "404",
        "Why?",
    ]


def test_a_text_model_takes_messages_that_look_like_paths(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "refunds").mkdir()
    (tmp_path / "my note.txt").write_text("A note")
    for message in ("refunds", "I cannot open invoice.png"):
        assert texts(read_input([message], prefer=["text"])) == [message]
    assert texts(read_input(["my note.txt"], prefer=["text", "documents"])) == ["A note"]


def test_codes_and_unused_fields_do_not_outvote_the_text(messages):
    codes = {f"code{at}": [f"{at}-x{row}" for row in range(40)] for at in range(12)}
    unused = {f"field{at}": [None, "n"][at % 2] for at in range(24)}
    assert read_input(messages.assign(**codes, **unused)).items.columns == ["message"]


def test_texts_that_differ_where_the_model_does_not_read_are_no_copies(tmp_path, monkeypatch):
    links = read_input([f'See <a href="{name}.pdf">the bill</a>' for name in "aAb"]).items
    assert (links.same(0, 1), links.same(0, 2)) == (True, False)
    monkeypatch.setattr("clust_plugins.text.items.MOST_BYTES", 16)
    for name, end in zip("abc", ("well", "well", "badly"), strict=True):
        (tmp_path / f"{name}.txt").write_text(f"A long story that ends {end}")
    stories = read_input(tmp_path).items
    assert (stories.same(0, 1), stories.same(0, 2)) == (True, False)
