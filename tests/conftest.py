import gc
import importlib
from pathlib import Path

import pytest


def pytest_collection_finish():
    """Otherwise each full collection of garbage would walk all the libraries and tests."""
    gc.freeze()


@pytest.fixture(scope="session")
def data():
    """The folder of published data sets, which lies beside the checkout and is not part of it."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the reference data is not in ../shared/data")
    return folder


@pytest.fixture(params=["avx512", "avx2", "baseline"])
def instruction_set(request):
    """Run the test once with each set of kernels that this processor can execute."""
    dispatch = importlib.import_module("ridgecore._kernels.dispatch")
    if request.param not in dispatch.available():
        pytest.skip(f"{request.param} is not available here")
    previous = dispatch.current()
    dispatch.select(request.param)
    yield request.param
    dispatch.select(previous)
