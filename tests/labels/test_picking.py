import numpy as np
import pandas as pd
import pytest
import xarray as xr

import nroy

SPACE = nroy.Space({"flow_rate": (0, 1)})
DESIGN = SPACE.design(10, seed=1)
TABLE = DESIGN.assign(flow_1=DESIGN["flow_rate"], flow_2=1 + 2 * DESIGN["flow_rate"]).reset_index()
SHUFFLED = TABLE.sample(frac=1, random_state=0).reset_index(drop=True)
STACK = xr.Dataset({name: ("record", np.array(column)) for name, column in SHUFFLED.items()})


@pytest.mark.parametrize("runs", [SHUFFLED, STACK, {"y": SHUFFLED}])
@pytest.mark.parametrize(
    ("variable", "observed"), [("flow_2", 1.6), ("flow_*", pd.Series({"flow_2": 1.6, "flow_1": 0.3}))]
)
def test_a_variable_is_taken_from_a_table_with_its_ids(runs, variable, observed):
    target = nroy.Target(observed, variable=variable, error={"sd": 0.02})
    wave = nroy.match(SPACE, DESIGN, runs, {"y": target})
    assert wave.summary()["outputs"]["y"]["cells"] == np.size(observed)
    assert wave.contains([[0.3], [0.4]]).tolist() == [True, False]
