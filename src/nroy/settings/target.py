"""One output: its observation, and how it is emulated and tested."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, field_validator, model_validator

from nroy.errors import InputError
from nroy.settings.base import Settings, Source, array_or_source
from nroy.settings.observation import Observation

Probability = Annotated[float, Field(gt=0, lt=1)]

NEEDS_INDEPENDENCE = (
    'basis method "none" needs error and discrepancy that are independent between cells. Use a basis, or '
    'kind = "scalars".'
)


def is_observation(pattern: Any) -> bool:
    return isinstance(pattern, str) and pattern == "observed"


class BasisSettings(Settings):
    """The patterns whose coefficients are emulated."""

    method: Literal["rotated", "svd", "none"] = "rotated"
    vectors: PositiveInt | None = None
    shares: Annotated[tuple[Probability, ...], Field(min_length=1)] | None = None
    variance: Literal["all", "nroy"] = "all"
    """Whose variance the shares count: all the runs', or that of the runs still in NROY."""
    patterns: Any = None

    @field_validator("patterns")
    @classmethod
    def _listed(cls, patterns: Any) -> Any:
        if patterns is None:
            return None
        is_list = isinstance(patterns, list | tuple) and any(
            isinstance(entry, str | Mapping | Source) or hasattr(entry, "dims") for entry in patterns
        )
        entries = patterns if is_list else [patterns]
        return [entry if is_observation(entry) else array_or_source(entry) for entry in entries]

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.method == "none" and (others := sorted(self.model_fields_set - {"method"})):
            raise InputError(f'method = "none" has no basis, so {others[0]} does not apply.')
        if (self.shares or self.variance != "all") and self.method != "rotated":
            raise InputError('shares and variance apply to method = "rotated" only.')
        if self.shares and sum(self.shares) > 1:
            raise InputError("shares of the variance cannot add up to more than 1.")
        return self


class EmulatorSettings(Settings):
    """The Gaussian process. With "auto" the runs choose; kernel "none" is regression alone."""

    kernel: Literal["auto", "matern52", "matern32", "gaussian", "power", "none"] = "auto"
    mean: Literal["auto", "constant", "linear", "quadratic", "stepwise"] = "auto"


class Target(Observation):
    """One output of the simulator. Without `observed` it is emulated and forecast, but not matched."""

    variable: str | None = None
    """Its name, or a pattern, in a file or Dataset of runs. By default the output's name."""
    kind: Literal["field", "scalars"] = "field"
    basis: BasisSettings = BasisSettings()
    emulator: EmulatorSettings = EmulatorSettings()
    probability: Probability | None = None
    cutoff: PositiveFloat | None = None

    def __init__(self, /, observed: Any = None, **options: Any) -> None:
        super().__init__(observed=observed, **options)

    @property
    def is_by_cell(self) -> bool:
        """Whether each cell has its own emulator."""
        return self.kind == "scalars" or self.basis.method == "none"

    @field_validator("basis", mode="before")
    @classmethod
    def _method_alone(cls, basis: Any) -> Any:
        return {"method": basis} if isinstance(basis, str) else basis

    @model_validator(mode="after")
    def _check_test(self) -> Self:
        if self.probability and self.cutoff:
            raise InputError("give probability or cutoff, not both.")
        if self.observed is None and (self.probability or self.cutoff):
            raise InputError("probability and cutoff need an observation to test against.")
        if self.kind == "scalars" and self.basis.given() and self.basis.method != "none":
            raise InputError('kind = "scalars" emulates each cell by itself, so it takes no basis.')
        if self.is_by_cell and self.discrepancy and self.discrepancy.length == "fit":
            raise InputError('length = "fit" needs a basis, as cells emulated one by one are tested apart.')
        stated = [one for one in (self.error, self.discrepancy) if one is not None]
        is_correlated = any(one.correlation or one.matrix is not None for one in stated)
        if self.kind == "field" and self.is_by_cell and is_correlated:
            raise InputError(NEEDS_INDEPENDENCE)
        rotating = (
            self.basis.model_fields_set & {"shares", "variance"}
            or self.basis.given().get("method") == "rotated"
        )
        if self.observed is None and (rotating or any(map(is_observation, self.basis.patterns or ()))):
            raise InputError('a rotated basis, or the pattern "observed", needs an observation.')
        return self


class Rules(Settings):
    """How the tests of a wave combine."""

    seed: NonNegativeInt = 0
    allowed_failures: NonNegativeInt = 0
    nested: bool = False
    cutoff: PositiveFloat | None = None
