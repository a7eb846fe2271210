"""Writes a new plugin. The modules beside this one are its components, one for each kind."""

import re
from importlib.util import find_spec
from pathlib import Path

from clust.api.hooks import API_VERSION, KINDS
from clust.api.registry import DISTRIBUTION, installed
from clust.errors import InputError, unknown_name
from clust.io.new_files import cannot_write

_FILES = {
    "pyproject.toml": """\
[build-system]
requires = ["setuptools>=77"]
build-backend = "setuptools.build_meta"

[project]
name = "clust-{name}"
version = "0.1.0"
description = "The {kind} {name}, for clust"
readme = "README.md"
requires-python = ">=3.11"
dependencies = ["{distribution}", "numpy"]

[project.optional-dependencies]
test = ["pytest"]

[project.entry-points.clust]
{name} = "{package}"

[tool.setuptools]
packages = ["{package}"]
package-data = {{ {package} = ["presets/*.toml"] }}
""",
    "README.md": """\
# clust-{name}

The {kind} `{name}`, a plugin for clust. Its code is in `{package}/{kind}.py`.

```console
$ pip install -e '.[test]'
$ clust plugins show {name}
$ clust pipeline {usage}
$ clust plugins check {name}
$ pytest
```
""",
    "{package}/__init__.py": '''\
"""Announces the components. Every run of clust imports this module, so keep it light."""

from clust import Descriptor, hookimpl

CLUST_API = {api}


@hookimpl
def clust_{kind}s() -> list[Descriptor]:
    summary = "{summary}"
    return [Descriptor("{name}", summary, "{package}.{kind}:{title}")]
''',
    "tests/test_{kind}.py": """\
import pytest
from clust.testing import checks


@pytest.mark.parametrize("check", checks("{name}"), ids=str)
def test_the_contract(check):
    check()
""",
}


def write_plugin(name: str, kind: str, folder: Path) -> str:
    """Write the package, and return the path of its component within `folder`."""
    if kind not in KINDS:
        raise unknown_name("kind of component", kind, KINDS)
    if not re.fullmatch(r"[a-z][a-z0-9]*([-_][a-z0-9]+)*", name):
        raise InputError(f"Write the name in small letters, digits and hyphens, unlike {name!r}.")
    package, registry = f"clust_{name.replace('-', '_')}", installed()
    taken = {*registry.plugins, *(entry.descriptor.name for entry in registry)}
    if name in taken or f"clust-{name}" == DISTRIBUTION or _is_installed(package):
        raise InputError(f"The name {name} is taken. Choose another.")
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} is in use. Give a new or empty folder.")
    title = re.sub("[-_]", "", name.title()) + kind.title()
    code = Path(__file__).with_name(f"{kind}.py").read_text(encoding="utf-8")
    fields = {
        "name": name,
        "kind": kind,
        "package": package,
        "title": title,
        "api": API_VERSION,
        "distribution": DISTRIBUTION,
        "summary": re.findall(r'"""(.+?)\.', code)[0],
        "usage": {"encoder": f"PHOTOS --encoder {name}", "metric": f"--fitness {name}"}.get(
            kind, f"--{kind} {name}"
        ),
    }
    files = {path.format(**fields): text.format(**fields) for path, text in _FILES.items()}
    files[component := f"{package}/{kind}.py"] = code.replace("Example", title)
    try:
        for path, text in files.items():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_text(text, encoding="utf-8")
    except OSError as error:
        raise cannot_write(folder, error) from error
    return component


def _is_installed(package: str) -> bool:
    # A plain folder of that name in the working directory is found too, without an origin.
    return bool((spec := find_spec(package)) and spec.origin)
