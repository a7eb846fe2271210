"""The scikit-learn face of the pipeline."""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClusterMixin, TransformerMixin, clone
from sklearn.utils import estimator_html_repr
from sklearn.utils.validation import check_is_fitted

from clust.api.components import Component
from clust.api.messages import Message
from clust.api.progress import Progress
from clust.engine.config import Config
from clust.engine.sklearn_adapters import Adapter
from clust.errors import InputError, tell
from clust.hierarchy import Hierarchy
from clust.inputs.dataset import Dataset, label_codes
from clust.inputs.vectors import Vectors
from clust.io.cluster_table import cluster_table
from clust.io.examples import column_aside
from clust.io.export import export_run
from clust.io.model_files import load_model
from clust.io.run import Run
from clust.io.run_folder import claim_run_folder
from clust.io.run_tables import unread_labels
from clust.io.source import read_new
from clust.jobs import predicting, recutting, updating
from clust.jobs.editing import Change, Editor
from clust.jobs.job import Job
from clust.jobs.naming import named_anew
from clust.jobs.pipeline import run_pipeline
from clust.jobs.reporting import write_report
from clust.jobs.requests import Request
from clust.jobs.saving import save_run
from clust.python.parameters import config_of, parameters_of

if TYPE_CHECKING:
    import pandas as pd


class Pipeline(ClusterMixin, TransformerMixin, BaseEstimator):
    """Encodes items, refines the vectors and searches for the best clusters.

    A parameter that is None takes its value from `preset`, else from the defaults.

    Parameters
    ----------
    encoder, assigner, optimizer, fitness : str, component or estimator, optional
        A name from ``clust plugins list``, or a component itself. An encoder or a refiner may be
        a scikit-learn transformer, and an assigner a clusterer. The encoder follows the input,
        and a list of encoders gives several views of it.
    refiner, metric : the same, or a list of them, optional
        The chain of refiners, and further scores to report.
    n_clusters : int or (int, int), optional
        The number of clusters, or the range to search. By default it is found.
    min_size : int, optional
        The fewest items in a cluster.
    sample : int or "all", optional
        How many items the search sees. By default, a sample of any input past 30,000.
    distance : {"auto", "cosine", "euclidean"}, optional
        How the encoder's output is compared.
    columns : list of str, optional
        The columns of a table to use.
    exclude : list of str, optional
        Columns that are profiled in `clusters_`, but not clustered.
    id : str, optional
        The column that names the rows.
    column : dict, optional
        Declared types, as in ``{"zip": "category", "income": ["log", "weight:2"]}``.
    options : dict, optional
        Component options, as in ``{"gat": {"heads": 8}}``. Those set here are not searched.
    preset : str, optional
    device : {"auto", "cpu", "cuda"}, optional
    threads : int, optional
    scheduler : str or Dask client, optional
        Where to spread the work: a scheduler's address, "local" for processes here, or a client.
    cache : bool, default=True
        Whether to keep image embeddings on disk.
    random_state : int, RandomState or None, default=0

    Attributes
    ----------
    labels_ : array of shape (N,)
        Clusters from 0, largest first; -1 only for a picture that cannot be read.
    confidence_, outlier_ : arrays of shape (N,)
        NaN for such a picture.
    duplicate_of_, near_copy_of_ : arrays of shape (N,)
        The position of the item that this one repeats, or of the picture that it is an edited copy
        of; else -1.
    unsure_ : array of shape (N,)
        True for an item that `update` found of no known kind.
    items_ : sequence of str
        The path or row number that each entry belongs to.
    n_clusters_ : int
    names_ : dict
        The name of each cluster that has one, by its id.
    verdict_ : {"clear", "weak", "none"}
        Whether the items have groups at all. None if examples guided the fit.
    stability_ : float
        From 0 to 1: the ARI to expect between this result and another on like data.
    clusters_ : data frame
        A row for each cluster, as in clusters.csv: of a table, with its rule and its profile.
    hierarchy_ : Hierarchy
        The nested levels of the fit, with a row for each clustered item: ``hierarchy_.cut(k)``.
    levels_ : list of int
        The other strong cluster counts; see `recut`.
    scores_ : dict
    skipped_ : list of (item, reason)
    messages_ : list of (severity, text)
        The notes and warnings that `fit` showed.
    run_ : Run
        All that a run folder holds.

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> points, _ = make_blobs(300, 16, centers=4, random_state=0)
    >>> Pipeline().fit(points).n_clusters_
    4
    """

    def __init__(
        self,
        *,
        encoder: Any = None,
        refiner: Any = None,
        assigner: Any = None,
        optimizer: Any = None,
        fitness: Any = None,
        metric: Any = None,
        n_clusters: int | tuple[int, int] | None = None,
        min_size: int | None = None,
        sample: int | str | None = None,
        distance: str | None = None,
        columns: Sequence[str] | None = None,
        exclude: Sequence[str] | None = None,
        id: str | None = None,
        column: Mapping[str, str | Sequence[str]] | None = None,
        options: Mapping[str, Mapping[str, Any]] | None = None,
        preset: str | None = None,
        device: str | None = None,
        threads: int | None = None,
        scheduler: Any = None,
        cache: bool = True,
        random_state: Any = 0,
    ) -> None:
        self.encoder = encoder
        self.refiner = refiner
        self.assigner = assigner
        self.optimizer = optimizer
        self.fitness = fitness
        self.metric = metric
        self.n_clusters = n_clusters
        self.min_size = min_size
        self.sample = sample
        self.distance = distance
        self.columns = columns
        self.exclude = exclude
        self.id = id
        self.column = column
        self.options = options
        self.preset = preset
        self.device = device
        self.threads = threads
        self.scheduler = scheduler
        self.cache = cache
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None, *, examples: Any = None) -> Self:
        """Cluster `X`: a path, a list of paths or of texts, an array or a data frame.

        `y` is for scoring only: the true labels, or where to find them as with ``--labels``.
        `examples` guide the clusters: what ``--examples`` takes, a dict from items to names or
        from names to lists of items, or a name or None for each item.
        """
        config, registry = config_of(self.get_params(deep=False))
        job = Job(cache=self.cache, scheduler=self.scheduler, registry=registry)
        config = dataclasses.replace(config, labels=y if isinstance(y, str) else None)
        config = column_aside(config, X, examples)
        dataset = job.read(X, config)
        if y is not None and not isinstance(y, str):
            dataset = _with_truth(dataset, y)
        run = run_pipeline(job, dataset, config, None, self.options or (), examples)
        tell(_told(run))
        self._index = _index_of(X, dataset.names)
        return self._show(run, dataset.names)

    @property
    def clusters_(self) -> pd.DataFrame:
        import pandas as pd

        return pd.DataFrame(cluster_table(self.run_)).astype({"parent": "Int64"})

    @property
    def hierarchy_(self) -> Hierarchy:
        return self.run_.model.tree().take(self.run_.model.rows.of_item)

    def fit_predict(self, X: Any, y: Any = None, *, examples: Any = None) -> np.ndarray:
        return self.fit(X, y, examples=examples).labels_

    def predict(self, X: Any) -> np.ndarray:
        """The cluster of each new item. An item that was fitted gets its fitted label."""
        found, names = self._predict(X)
        return padded(found.labelling.cluster, found.encoded.kept, len(names), -1)

    def predict_frame(self, X: Any) -> pd.DataFrame:
        """For each new item, the columns that ``clust predict`` writes.

        A data frame's index is kept.
        """
        import pandas as pd

        found, names = self._predict(X)
        gaps = {"cluster": -1, "confidence": np.nan, "outlier": np.nan, "novel": False}
        columns, kept = vars(found.labelling) | {"novel": found.novel}, found.encoded.kept
        frame = pd.DataFrame(
            {key: padded(columns[key], kept, len(names), gaps[key]) for key in gaps},
            index=_index_of(X, names),
        )
        frame.insert(0, "item", list(names))
        copies = predicting.duplicates(self.run_, found.encoded, self._machine())
        originals = np.array([*found.encoded.names, None], object)
        for key, of in zip(("duplicate_of", "near_copy_of"), copies, strict=True):
            if of is not None:
                column = originals[padded(of, kept, len(names), -1)]
                frame.insert(frame.shape[1] - 1, key, column)
        return frame.assign(name=[self.names_.get(cluster, "") for cluster in frame["cluster"]])

    def transform(self, X: Any) -> np.ndarray:
        """The vectors that the fitted encoder gives; NaN for a picture that cannot be read."""
        dataset = predicting.as_fitted(*self._read_new(X))
        encoded, messages = predicting.encode_new(self._job(), self.run_, dataset, self._machine())
        tell(messages, depth=4)
        return padded(encoded.values.astype(np.float32), encoded.kept, len(dataset.names), np.nan)

    def fit_transform(self, X: Any, y: Any = None, *, examples: Any = None) -> np.ndarray:
        model, kept = self.fit(X, y, examples=examples).run_.model, self.run_.kept
        assert kept is not None
        values = model.encoded.values.astype(np.float32)[model.rows.of_item]
        return padded(values, kept, len(self.items_), np.nan)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        check_is_fitted(self)
        width = self.run_.model.encoded.values.shape[1]
        return np.array([f"clust{at}" for at in range(width)], object)

    def items_frame(self) -> pd.DataFrame:
        """labels.csv with the clusters' names: a row for each item, under a data frame's index."""
        import pandas as pd

        check_is_fitted(self)
        run, names = self.run_, np.array([*self.items_, None], object)
        columns: dict[str, Any] = {"item": names[:-1], "cluster": self.labels_}
        columns["name"] = [self.names_.get(cluster, "") for cluster in self.labels_.tolist()]
        columns |= {"confidence": self.confidence_, "outlier": self.outlier_}
        columns["duplicate_of"] = names[self.duplicate_of_]
        if run.near_copy_of is not None:
            columns["near_copy_of"] = names[self.near_copy_of_]
        if run.batches:
            columns["unsure"] = self.unsure_
        # After `update`, only the items know which rows were new.
        known = getattr(self, "_index", None), getattr(run.items, "index", None)
        fitting = (i for i in known if isinstance(i, pd.Index) and len(i) == len(self.labels_))
        return pd.DataFrame(columns, next(fitting, None))

    def plot(self, ax: Any = None) -> Any:
        """Draw the report's map with matplotlib, and return the axes."""
        from clust.python.notebook import plot

        check_is_fitted(self)
        return plot(self.run_, ax)

    def edit(
        self,
        *,
        from_: str | os.PathLike[str] | None = None,
        merge: Sequence[Any] = (),
        split: Any = (),
        move: Mapping[Any, int | str | None] | None = None,
        rename: Mapping[int | str, str] | None = None,
        teach: bool = False,
        preview: bool = False,
        undo: bool = False,
        redo: bool = False,
    ) -> Change:
        """Correct the clusters, as ``clust edit`` does. `save` keeps the corrections.

        Returns the change, with its ``summary`` and its ``moves``; with `preview`, it is not made.
        """
        check_is_fitted(self)
        if not all(each is None or hasattr(each, "keys") for each in (move, rename)):
            raise InputError("Give move as {item: cluster}, and rename as {cluster: name}.")
        moves, names = {} if move is None else dict(move), {} if rename is None else dict(rename)
        request = Request(from_, merge, split, moves, names, teach, undo, redo)
        if (change := request.put_to(editor := Editor(None, self.run_), preview)) is None:
            raise InputError("edit needs something to do, such as merge=[2, 5].")
        self._show(editor.run, self.items_)
        return change

    def update(self, X: Any) -> Self:
        """Add the new items of `X` after the others, which keep their clusters and names."""
        check_is_fitted(self)
        done = updating.update(self._job(), self.run_, X, self._machine())
        tell([*done.messages, Message("note", f"{done.summary}.")])
        return self._show(done.run, self.items_ if done.run is self.run_ else done.run.names)

    def export(
        self, folder: str | os.PathLike[str], *, link: bool = False, input: str | None = None
    ) -> int:
        """Sort the items into `folder`, or bring it up to date. Returns how many it holds."""
        check_is_fitted(self)
        done = export_run(self.run_, Path(folder).expanduser(), link, input, Progress())
        tell(done.messages)
        return done.count

    def report(
        self, file: str | os.PathLike[str], *, input: str | None = None, overwrite: bool = False
    ) -> None:
        """Write the report to an HTML file."""
        check_is_fitted(self)
        tell(write_report(self.run_, Path(file).expanduser(), input, overwrite))

    def recut(self, n_clusters: int) -> Self:
        """A fitted copy with another number of clusters, without encoding or searching again."""
        check_is_fitted(self)
        other = type(self)(**{**self.get_params(deep=False), "n_clusters": n_clusters})
        count = Config.parse({"k": (n_clusters, n_clusters)}).k
        assert count
        run = recutting.recut(Job(), self.run_, count[0], self._machine())
        tell(_told(run))
        other._index = getattr(self, "_index", None)
        return other._show(run, self.items_)

    def name(self, words: Iterable[str] | None = None, *, input: str | None = None) -> Self:
        """Name the clusters anew, as pictures need unless `siglip` saw them; see `names_`.

        `words` are your own names to choose from, and `input` says where a moved input is.
        """
        check_is_fitted(self)
        words = [words] if isinstance(words, str) else words
        run, messages = named_anew(self._job(), self.run_, self._machine(), words, input)
        tell(messages)
        return self._show(run, self.items_)

    def save(self, folder: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write the run folder that `clust.load` and the command line read."""
        check_is_fitted(self)
        with claim_run_folder(folder, overwrite) as claimed:
            messages = save_run(self.run_, claimed).messages[len(self.run_.messages) :]
        for encoder in self.run_.model.plan.encoders:
            if not isinstance(encoder.component, Adapter):
                continue
            text = (
                f"The saved run cannot predict, as a run folder cannot hold {encoder.name}. To "
                "predict later, keep this Pipeline with joblib."
            )
            messages.append(Message("warning", text))
        tell(messages)

    def _html_repr(self) -> str:
        """scikit-learn's notebook diagram, below the result if there is one."""
        diagram = estimator_html_repr(self)
        if not hasattr(self, "run_"):
            return diagram
        from clust.python.notebook import notebook_view

        return notebook_view(self.run_) + diagram

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse, tags.transformer_tags.preserves_dtype = True, ["float32"]
        return tags

    def __getstate__(self) -> dict[str, Any]:
        """An open connection can be neither copied nor pickled, and decides no result."""
        address = self.scheduler if isinstance(self.scheduler, str) else None
        return super().__getstate__() | {"scheduler": address}

    def __sklearn_clone__(self) -> Self:
        parameters = clone(self.get_params(deep=False) | {"scheduler": None}, safe=False)
        return type(self)(**parameters | {"scheduler": self.scheduler})

    def _job(self) -> Job:
        # A model outlives the client that it was fitted with.
        has_closed = getattr(self.scheduler, "status", "running") != "running"
        return Job(cache=self.cache, scheduler=None if has_closed else self.scheduler)

    def _predict(self, X: Any) -> tuple[predicting.Prediction, Sequence[str]]:
        run, dataset = self._read_new(X)
        found = predicting.predict(self._job(), run, dataset, self._machine())
        tell(found.messages, depth=4)
        return found, dataset.names

    def _read_new(self, X: Any) -> tuple[Run, Dataset]:
        check_is_fitted(self)
        dataset = read_new(self.run_, X)
        if isinstance(dataset.items, Vectors) and self.run_.input_kind == "vectors":
            width = dataset.items.values.shape[1]
            if width != (expected := getattr(self, "n_features_in_", width)):
                raise InputError(
                    f"X has {width} features, but {type(self).__name__} is expecting {expected} "
                    "features as input."
                )
        return self.run_, dataset

    def _machine(self) -> Config:
        return Config.parse({"device": self.device, "threads": self.threads})

    def _show(self, run: Run, names: Sequence[str]) -> Self:
        self.run_, self.items_ = run, names
        kept = np.arange(len(names)) if run.kept is None else run.kept
        self.labels_ = padded(run.labelling.cluster, kept, len(names), -1)
        self.confidence_ = padded(run.labelling.confidence, kept, len(names), np.nan)
        self.outlier_ = padded(run.labelling.outlier, kept, len(names), np.nan)
        near = np.full(len(kept), -1) if run.near_copy_of is None else run.near_copy_of
        self.duplicate_of_, self.near_copy_of_ = (
            padded(np.where(link < 0, -1, kept[link]), kept, len(names), -1)
            for link in (run.duplicate_of, near)
        )
        self.unsure_ = padded(run.clusters.unsure, kept, len(names), False)
        self.n_clusters_ = len(run.clusters.ids)
        self.names_ = run.clusters.names
        self.levels_ = [level.n_clusters for level in run.model.levels]
        self.verdict_, self.stability_ = run.model.verdict, run.model.stability
        self.scores_ = run.scores
        self.skipped_ = run.skipped
        self.messages_ = run.told()
        for name in ("n_features_in_", "feature_names_in_"):
            self.__dict__.pop(name, None)
        if run.input_kind == "table":
            columns = run.remembered.get("readings") or run.remembered["columns"]
            self.feature_names_in_ = np.array(list(columns), object)
            self.n_features_in_ = len(columns)
        if isinstance(run.items, Vectors):
            self.n_features_in_ = run.items.values.shape[1]
        return self


def load(
    folder: str | os.PathLike[str],
    *,
    options: Mapping[str, Mapping[str, Any]] | None = None,
    components: Sequence[Component | type[Component]] = (),
) -> Pipeline:
    """The fitted pipeline of a run folder. No code from the folder is run.

    Parameters
    ----------
    options : dict, optional
        Paths that have moved, as in ``{"dinov2": {"weights": folder}}``.
    components : list, optional
        The classes of the run's components that belong to no installed plugin.
    """
    listed = components if isinstance(components, Sequence) else [components]
    given = [part() if isinstance(part, type) else part for part in listed]
    run = load_model(path := Path(folder).expanduser(), options, given)
    tell(unread_labels(run, path))
    return Pipeline(**parameters_of(run, given))._show(run, run.names)


def _with_truth(dataset: Dataset, y: Any) -> Dataset:
    import pandas as pd

    values = np.asarray(y)
    if values.shape != (len(dataset.names),):
        raise InputError(f"y has shape {values.shape}, but there are {len(dataset.names)} items.")
    missing = pd.isna(values)
    truth, names = label_codes(values.astype(str) if values.dtype == object else values, missing)
    return dataclasses.replace(dataset, truth=truth, class_names=names)


def _told(run: Run) -> list[Message]:
    return run.told() + [Message("note", "Name the clusters with: name()")] * run.awaits_names


def _index_of(source: Any, items: Sequence[str]) -> Any:
    """A Series may also be one row, whose index holds the columns."""
    return source.index if hasattr(source, "iloc") and len(source) == len(items) else None


def padded(values: np.ndarray, kept: np.ndarray, length: int, gap: float) -> np.ndarray:
    """Keeps results aligned with the input when pictures were skipped."""
    padded = np.full((length, *values.shape[1:]), gap, values.dtype)
    padded[kept] = values
    return padded
