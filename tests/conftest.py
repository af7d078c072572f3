import os
from pathlib import Path

import pytest
from hypothesis import settings

from simengine.testing import FakeServer

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def no_real_provider(monkeypatch):
    for name in ("OPENAI_API_KEY", "OPENAI_BASE_URL"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture(scope="session")
def real_data():
    """The folder with karnataka/, facebook100/, wind/ and llm-networks/."""
    if not os.environ.get("SIMENGINE_DATA"):
        pytest.skip("set SIMENGINE_DATA to the folder of real data (see docs/development.md)")
    return Path(os.environ["SIMENGINE_DATA"]).resolve()


@pytest.fixture
def server():
    with FakeServer() as running:
        yield running


@pytest.fixture
def log(tmp_path):
    return tmp_path / "log.duckdb"
