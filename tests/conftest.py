import os
import signal
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("quick", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("quick")

# A background job ignores Ctrl+C, and the commands that tests interrupt would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def data():
    """The folder of real ensembles, which belong to others and are not in the repository."""
    if not (folder := os.environ.get("NROY_DATA")):
        pytest.skip("NROY_DATA is not set, so there are no real ensembles to test on")
    return Path(folder).resolve()
