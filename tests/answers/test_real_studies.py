import pandas as pd

from benchmarks.ensembles import matched
from benchmarks.posteriors import PULMONARY_TRUTH


def summary(name, scratch):
    tree = matched(name, scratch).calibrate(draws=300, chains=2)
    return tree["summary"].to_dataset().to_dataframe()


def test_pulmonary_holds_the_truth_more_tightly_than_the_submission(data, tmp_path):
    found, truth = summary("pulmonary", tmp_path), pd.Series(PULMONARY_TRUTH)
    assert truth.between(found["q005"], found["q995"]).all()
    assert (found["sd"] < pd.read_csv(data / "pulmonary/submitted.csv").std()).all()


def test_jetscape_agrees_with_the_paper(data, tmp_path):
    found, published = summary("jetscape", tmp_path).loc[["A+C", "Q"]], pd.Series({"A+C": 0.28, "Q": 2.0})
    assert published.between(found["q025"], found["q975"]).all()
    prior_sd = 1.5 / 12**0.5
    assert found.loc["A+C", "sd"] < prior_sd / 2
