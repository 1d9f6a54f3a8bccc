import numpy as np
import pytest
from ensembles import maps, one_map, pooled

from nroy import InputError


@pytest.mark.parametrize("options", [{}, {"mean_over": ["lon"]}])
@pytest.mark.parametrize("marker", [-9999, np.float32(1e20)])
def test_an_undeclared_marker_in_the_observation_is_refused(marker, options):
    observed = one_map()
    observed[0, 3] = marker
    with pytest.raises(InputError, match=r"at .*lat=-70.* marker for no data"):
        pooled(maps(), observed=observed, **options)


def test_a_marker_that_the_runs_share_or_that_is_not_compared_is_harmless():
    runs, observed = maps(), one_map()
    observed[0, 3] = -9999
    assert len(pooled(runs, observed=observed, select={"lat": 70}).cells) == 8
    runs[:, 0, 3] = -9999
    assert len(pooled(runs, observed=observed).cells) == 64


def test_a_value_among_others_of_its_size_is_no_marker():
    assert len(pooled(np.ones((5, 3)), observed=np.array([-999.0, -850, 3])).cells) == 3
