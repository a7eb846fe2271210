"""The sentences of messages.csv, on four topics, were written and labelled by a language model."""

from pathlib import Path

import pandas as pd
import pytest
from tests.fixtures.tiny_weights import skip_unless_served

from clust_plugins.text.encoder import MODELS


@pytest.fixture
def messages():
    return pd.read_csv(Path(__file__).parents[2] / "fixtures/messages.csv")


@pytest.fixture(scope="session")
def minilm():
    skip_unless_served(MODELS["english"].repository)
