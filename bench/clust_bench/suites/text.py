"""The text encoder beside other runtimes, and a CSV's way to named topics beside BERTopic.

Each CSV in ``--data``'s folder ``text`` is a set, with the columns ``text`` and ``label``.
"""

import json
from collections.abc import Iterator, Mapping
from functools import cached_property, partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from sklearn.metrics import adjusted_rand_score

from clust import Context, Groups
from clust.inputs.reading import read_input
from clust.vectors.distinct import distinct_rows
from clust_bench import name_check
from clust_bench.measure import Measurement, Quality, Settings, measure, missing_modules, require
from clust_bench.peers import sentence_encoders
from clust_bench.processes import measure_process

_TIMED, _QUICK = 500, 100
#: For the public sets whose labels are numbers from 1.
_CLASSES = {
    "agnews": "world news, sports, business, science and technology",
    "biomedical": "aging, cats, chemistry, erythrocytes, glucose, insulin, lung, lymphocytes, "
    "mathematics, mutation, myocardium, norepinephrine, potassium, prognosis, risk, skin, sodium, "
    "spleen, swine, temperature",
}


def run(settings: Settings) -> Iterator[Measurement]:
    paths = sorted(settings.data.glob("text/*.csv")) if settings.data else []
    if not paths:
        yield Measurement("text", "clust", missing="needs --data with text/SET.csv")
    for data in map(TextSet, paths[: 1 if settings.quick else None]):
        yield from encoding(data, settings)
        yield from whole_job(data, settings)


class TextSet:
    def __init__(self, path: Path) -> None:
        self.path, frame = path, pd.read_csv(path, keep_default_na=False)
        self.texts: list[str] = frame["text"].tolist()
        self.truth, labels = pd.factorize(frame["label"], sort=True)
        known = _CLASSES[path.stem].split(", ") if path.stem in _CLASSES else []
        self._classes = known or [label for label in labels if isinstance(label, str)]

    @cached_property
    def _vectors(self) -> np.ndarray:
        return Context().build("encoder", "text").encode_phrases(self.texts, Context())

    def judge(self, labels: np.ndarray, names: Mapping[int, str]) -> Quality:
        """For the ARI, noise takes the label of the nearest text that has one."""
        require(len(labels) == len(self.truth) and labels.max() >= 0, "texts lack labels")
        filled, is_noise = labels.copy(), labels < 0
        if is_noise.any():
            cosines = self._vectors[is_noise] @ self._vectors[~is_noise].T
            filled[is_noise] = labels[~is_noise][cosines.argmax(axis=1)]
        quality = {"K": len(np.unique(filled)), "ARI": adjusted_rand_score(self.truth, filled)}
        if self._classes and not missing_modules(["sentence_transformers"]):
            found = name_check.verdicts(labels, names, self.truth, self._classes)
            quality |= name_check.columns(found)
        return quality

    def renamed(self, labels: np.ndarray) -> dict[int, str]:
        """The names that clust gives to another's topics."""
        members = [np.flatnonzero(labels == topic) for topic in range(labels.max() + 1)]
        rows = distinct_rows(self._vectors)
        parent, encoder = np.full(len(members), -1), Context().build("encoder", "text")
        groups = Groups(members, len(members), parent, encoder, self._vectors[rows.first], rows)
        names = read_input(self.texts).items.name_groups(groups, Context()) or ()
        return {topic: name for topic, name in enumerate(names) if name}


def encoding(data: TextSet, settings: Settings) -> Iterator[Measurement]:
    """From strings to vectors, with the model loaded."""
    texts, context = data.texts[: _QUICK if settings.quick else _TIMED], Context()
    case, reference = f"{data.path.stem}, encode {len(texts):,}", list[np.ndarray]()

    def check(vectors: np.ndarray, least: float = 0) -> Quality:
        reference.append(vectors)
        cosines = np.einsum("ij,ij->i", vectors, reference[0])
        require(cosines.min() >= least, f"a cosine of {cosines.min():.3f}")
        return {"cosine": float(cosines.mean()), "least": float(cosines.min())}

    for name, module, load in (
        ("sentence-transformers", "sentence_transformers", sentence_encoders.sentence_transformers),
        ("ONNX Runtime int8", "onnxruntime", sentence_encoders.onnxruntime_int8),
    ):
        if absent := missing_modules([module]):
            yield Measurement(case, name, peer=True, missing=absent)
        else:
            yield measure(case, name, partial(load(settings.threads), texts), check, peer=True)
    encode = partial(context.build("encoder", "text").transform, read_input(texts).items, context)
    least = 0 if missing_modules(["sentence_transformers"]) else 0.99
    yield measure(case, "clust", encode, partial(check, least=least))


def whole_job(data: TextSet, settings: Settings) -> Iterator[Measurement]:
    case = f"{data.path.stem}, whole job"
    with TemporaryDirectory() as scratch:

        def ours(printed: str) -> Quality:
            labels = pd.read_csv(Path(scratch, "run", "labels.csv"))["cluster"].to_numpy()
            return data.judge(labels, dict(enumerate(json.loads(printed)["cluster_names"])))

        arguments = ["-m", "clust", "pipeline", data.path, "--columns", "text", "--json"]
        arguments += ["--out", Path(scratch, "run"), "--no-cache", "--device", "cpu"]
        yield measure_process(case, "clust", [*arguments, "--threads", settings.threads], ours)

    def theirs(printed: str) -> Quality:
        found = json.loads(printed)
        names = {int(topic): name for topic, name in found["names"].items()}
        quality = dict(data.judge(labels := np.array(found["labels"]), names))
        if "named right" in quality:
            quality["by clust's names"] = data.judge(labels, data.renamed(labels))["named right"]
        return quality

    if not settings.quick:
        arguments = ["-m", "clust_bench.peers.topics", data.path]
        yield measure_process(case, "BERTopic", arguments, theirs, peer=True, needs=["bertopic"])
