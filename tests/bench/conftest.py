import os
from unittest import mock

import pytest


@pytest.fixture(autouse=True)
def restore_environment():
    """A run sets the variables that give child processes their threads."""
    with mock.patch.dict(os.environ):
        yield
