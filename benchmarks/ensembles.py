"""The real ensembles, which are in the folder that NROY_DATA names."""

import os
import shutil
import tempfile
from pathlib import Path

import nroy

NAMES = ("pulmonary", "jetscape", "greenland")


def data_of(name):
    return Path(os.environ["NROY_DATA"], name)


def matched(name, scratch):
    """The last wave of a copy of the study."""
    folder = shutil.copytree(data_of(name), Path(scratch, name), copy_function=shutil.copyfile)
    folder.chmod(0o755)
    return nroy.Study.open(folder).match()


def first_wave(name):
    """Greenland's discrepancy would hide the differences between runs, so it has a small error alone."""
    with tempfile.TemporaryDirectory() as scratch:
        wave = matched(name, scratch).history[0]
    if name != "greenland":
        return wave
    error = nroy.Covariance(sd=0.05, units="transformed")
    return wave.revise({"speed": wave.targets["speed"].replace(error=error, discrepancy=None)})
