import shutil

import pytest
from studies import SETTINGS, SIMULATOR, answer, simulate, start


@pytest.fixture(scope="package")
def stages(tmp_path_factory):
    """One study, as it was after each step."""
    root = tmp_path_factory.mktemp("stages")
    folder = start(root / "two_waves", SETTINGS + SIMULATOR)
    answer("design", folder, "--runs", 10)
    shutil.copytree(folder, root / "designed")
    simulate(folder, 1)
    shutil.copytree(folder, root / "with_runs")
    answer("match", folder)
    shutil.copytree(folder, root / "matched")
    answer("design", folder, "--runs", 4)
    simulate(folder, 2)
    answer("match", folder)
    return root


def _copy_of(name):
    @pytest.fixture(name=name)
    def copy(stages, tmp_path):
        return shutil.copytree(stages / name, tmp_path / name)

    return copy


designed, with_runs, matched, two_waves = map(_copy_of, ("designed", "with_runs", "matched", "two_waves"))
