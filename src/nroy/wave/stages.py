"""Which fits decide NROY after a run of waves."""

from collections.abc import Mapping, Sequence

from nroy.fit.output import OutputFit
from nroy.fit.record import Plan, Record
from nroy.implausibility import Round

Stage = tuple[Plan, Mapping[str, OutputFit]]


def stages_of(records: Sequence[Record]) -> list[Stage]:
    return [(record.plan, record.fits) for record in records]


def latest_fits(stages: Sequence[Stage]) -> dict[str, OutputFit]:
    return {name: fit for _, fits in stages for name, fit in fits.items()}


def deciding(stages: Sequence[Stage]) -> list[tuple[list[OutputFit], int]]:
    """Each output's latest fit and, if the waves are nested, those in force at each wave before.

    Each group comes with the number of its tests that a point may fail.
    """
    counts = range(len(stages), 0, -1) if stages[-1][0].rules.nested else [len(stages)]
    return [
        (list(latest_fits(stages[:count]).values()), stages[count - 1][0].rules.allowed_failures)
        for count in counts
    ]


def rounds(stages: Sequence[Stage]) -> list[Round]:
    return [
        Round(tuple((fit.space, test) for fit in fits for test in fit.tests), allowed_failures)
        for fits, allowed_failures in deciding(stages)
    ]
