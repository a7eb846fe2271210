"""Folders of photographs for the suites that start from files."""

import shutil
from pathlib import Path

import numpy as np
from PIL import Image

from clust.errors import InputError
from clust.inputs.images.files import ImageFiles
from clust.inputs.images.sample import write_sample
from clust.inputs.reading import read_input
from clust_bench.measure import Settings

_CAMERA_SIZE = (4000, 3000)


class Photos:
    """Those of ``--data`` (its folder ``photos``, if it has one), else the built-in sample."""

    def __init__(self, settings: Settings, scratch: Path) -> None:
        if (root := settings.data) is None:
            write_sample(root := scratch / "sample")
        elif (root / "photos").is_dir():
            root = root / "photos"
        files = read_input(root).items
        if not isinstance(files, ImageFiles):
            raise InputError(f"{root} is no folder of photographs.")
        unreadable: dict[int, str] = {}
        if not sum(files.reporting_to(unreadable).read(lambda picture: 1, min_side=1)):
            raise InputError(f"No picture in {root} can be read.")
        self._files = files.take(np.delete(np.arange(len(files)), list(unreadable)))
        self._scratch = scratch

    def __len__(self) -> int:
        return len(self._files)

    def copies(self, count: int) -> Path:
        """Up to `count` of the files, in a subfolder for each folder that they came from."""
        folder = self._scratch / f"copies-{count}"
        for row in self._spread(count):
            shutil.copyfile(self._files.path(row), self._target(folder, row, ""))
        return folder

    def repeated(self, count: int) -> Path:
        """Exactly `count` files. A number after each one's end keeps caches from matching them."""
        folder = self._scratch / f"repeated-{count}"
        (folder / "all").mkdir(parents=True)
        for number in range(count):
            source = self._files.path(number % len(self))
            content = source.read_bytes() + str(number).encode()
            (folder / "all" / f"{number:07}{source.suffix}").write_bytes(content)
        return folder

    def tiny(self, count: int) -> Path:
        folder = self._scratch / f"tiny-{count}"
        for row in self._spread(count):
            picture = self._files.open(row, 32).resize((32, 32), Image.Resampling.BICUBIC)
            picture.save(self._target(folder, row, ".png"))
        return folder

    def camera_sized(self, count: int) -> Path:
        """12-megapixel JPEGs, with the grain that makes a camera's files slow to decode."""
        folder = self._scratch / f"camera-{count}"
        grain = np.random.default_rng(0).integers(-6, 7, (*_CAMERA_SIZE[::-1], 1), np.int16)
        for row in self._spread(count):
            pixels = np.asarray(self._files.open(row).resize(_CAMERA_SIZE)) + grain
            picture = Image.fromarray(pixels.clip(0, 255).astype(np.uint8))
            picture.save(self._target(folder, row, ".jpg"), quality=92)
        return folder

    def _spread(self, count: int) -> list[int]:
        return np.linspace(0, len(self) - 1, min(count, len(self))).round().astype(int).tolist()

    def _target(self, folder: Path, row: int, suffix: str) -> Path:
        source = self._files.path(row)
        (folder / source.parent.name).mkdir(parents=True, exist_ok=True)
        return folder / source.parent.name / f"{row:07}{suffix or source.suffix}"


def folder_labels(folder: Path) -> np.ndarray:
    """For a folder that `Photos` made, the number of each picture's subfolder."""
    names = [path.parent.name for path in sorted(folder.glob("*/*"), key=str)]
    return np.unique(names, return_inverse=True)[1]
