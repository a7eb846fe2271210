"""Finds pretrained weights in a folder, in the Hugging Face cache or on the hub."""

import shlex
import time
from pathlib import Path
from typing import NamedTuple

from clust.api.progress import Progress
from clust.errors import InputError
from clust.nn.transformer.checkpoint import CONFIG, WEIGHTS, Checkpoint

#: The seconds to wait before each new try, while the hub says that it is busy.
_PAUSES = (1, 2, 4, 8)
_LONGEST_PAUSE = 60
_BUSY = (429, 500, 502, 503, 504)


class HubModel(NamedTuple):
    repository: str
    #: A commit, so that a change on the hub changes nobody's vectors.
    revision: str
    #: The values of `model_type` in config.json that the caller can read.
    types: tuple[str, ...]
    #: Those that are needed beside the config and the weights.
    more_files: tuple[str, ...] = ()

    @property
    def files(self) -> tuple[str, ...]:
        return CONFIG, *self.more_files, WEIGHTS

    def fetch_command(self, folder: str) -> str:
        return f"hf download {self.repository} {' '.join(self.files)} --local-dir {folder}"

    def in_cache(self) -> Path | None:
        """Its folder in the Hugging Face cache, if that is whole. Makes no connection."""
        # The layout is documented; the library's own look-up would import its whole HTTP client.
        from huggingface_hub.constants import HF_HUB_CACHE

        home = Path(HF_HUB_CACHE, "models--" + self.repository.replace("/", "--"))
        branch = home / "refs" / self.revision
        commit = branch.read_text().strip() if branch.is_file() else self.revision
        folder = home / "snapshots" / commit
        return folder if all((folder / name).is_file() for name in self.files) else None


def find_weights(
    model: HubModel, folder: Path | None, option: str, progress: Progress
) -> Checkpoint:
    """The weights in the user's `folder`, or else those of `model`, downloaded if need be.

    `option` is how the user names a folder, such as ``dinov2.weights``.
    """
    if folder is not None:
        folder = Path(folder)
        if missing := [name for name in model.files if not (folder / name).is_file()]:
            raise InputError(
                f"The weights folder {folder} has no {' and no '.join(missing)}. "
                f"Fill it with: {model.fetch_command(shlex.quote(str(folder)))}"
            )
    elif (folder := model.in_cache()) is None:
        with progress.task(f"Downloading {model.repository}"):
            folder = _download(model, option)
    found = Checkpoint.at(folder)
    if (kind := found.setting("model_type")) not in model.types:
        raise InputError(f"{folder} holds a model of type {kind!r}, not {model.types[0]!r}.")
    found.reader()
    return found


def _download(model: HubModel, option: str) -> Path:
    token: bool | None = None
    pauses = iter(_PAUSES)
    while True:
        try:
            return _fetch(model, token)
        except Exception as error:  # The HTTP client and its errors differ between hub releases.
            response = getattr(error, "response", getattr(error.__cause__, "response", None))
            status = getattr(response, "status_code", None)
            if status == 401 and token is None:
                token = False  # A stale token is refused even for a public model.
            elif response is not None and status in _BUSY and (pause := next(pauses, 0)):
                asked = response.headers.get("Retry-After", "")
                time.sleep(min(int(asked), _LONGEST_PAUSE) if asked.isdecimal() else pause)
            else:
                reason = str(error).partition("\n")[0].rstrip(".") or type(error).__name__
                raise InputError(
                    f"The weights {model.repository} are not on this machine and could not be "
                    f"downloaded ({reason}). Where there is a connection, run "
                    f"`{model.fetch_command('FOLDER')}`, then pass --set {option}=FOLDER."
                ) from error


def _fetch(model: HubModel, token: bool | None) -> Path:
    from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url

    # A download retries for a long time; this single request finds a dead network at once.
    address = hf_hub_url(model.repository, CONFIG, revision=model.revision)
    get_hf_file_metadata(address, token=token, timeout=10)
    for name in model.files:
        hf_hub_download(model.repository, name, revision=model.revision, token=token)
    if folder := model.in_cache():
        return folder
    raise OSError("the copy in the cache is incomplete")
