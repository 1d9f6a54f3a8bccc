import tracemalloc

import numpy as np
import pytest

from nroy import InputError
from nroy.labels import limits
from nroy.readers import describe, read_array


@pytest.fixture
def small_limits(monkeypatch):
    monkeypatch.setattr(limits, "MOST_CELLS", 1000)
    monkeypatch.setattr(limits, "MOST_TABLE_CELLS", 1000)


def refusal_and_peak(path, variable):
    tracemalloc.start()
    with pytest.raises(InputError) as refusal:
        read_array(path, variable)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return str(refusal.value), peak


def test_an_archive_is_measured_before_it_is_unpacked(tmp_path, small_limits):
    path = tmp_path / "run.npz"
    np.savez_compressed(path, big=np.zeros(2_000_000), part_1=np.ones(600), part_2=np.ones(600), text=["x"])
    message, peak = refusal_and_peak(path, "big")
    assert "2,000,000 cells" in message
    assert peak < 1e6
    assert "1,200 cells" in refusal_and_peak(path, "part_*")[0]
    assert read_array(path, "part_1").sum() == 600
    assert list(describe(path)) == ["big", "part_1", "part_2"]


def test_json_is_measured_before_it_is_parsed(tmp_path, small_limits):
    (path := tmp_path / "run.json").write_text('{"big": [' + "0.5," * 500_000 + "0.5]}")
    message, peak = refusal_and_peak(path, "big")
    assert "over the limit" in message
    assert peak < 4 * path.stat().st_size


def test_an_unfinished_archive_is_named(tmp_path):
    np.savez_compressed(path := tmp_path / "run.npz", flow=np.arange(1000.0))
    path.write_bytes(path.read_bytes()[:500])
    with pytest.raises(InputError, match=r"run\.npz cannot be read"):
        read_array(path, "flow")


@pytest.mark.parametrize("suffix", [".nc", ".csv", ".npy", ".npz", ".json"])
def test_an_absent_file_is_not_called_damaged(tmp_path, suffix):
    (tmp_path / f"observd{suffix}").touch()
    with pytest.raises(InputError, match=rf"There is no file .* Did you mean 'observd\{suffix}'"):
        read_array(tmp_path / f"observed{suffix}")
