"""What an output is compared with, and how closely."""

from collections.abc import Mapping
from typing import Annotated, Any, Self

from pydantic import AfterValidator, field_validator, model_validator

from nroy.errors import InputError
from nroy.settings.base import Settings, SettingsError, Source, array_or_source
from nroy.settings.covariance import Covariance
from nroy.settings.selection import Selection


class Product(Settings):
    """One of several observations of the same output, with its own error."""

    observed: Annotated[Any, AfterValidator(array_or_source)]
    error: Covariance

    def __init__(self, /, observed: Any = None, **options: Any) -> None:
        if observed is None:
            source = {key: options.pop(key) for key in Source.model_fields if key in options}
            observed = Source(**source)
        super().__init__(observed=observed, **options)

    @field_validator("error")
    @classmethod
    def _stated(cls, error: Covariance) -> Covariance:
        error.check_as_error()
        return error


class Observation(Selection):
    observed: Any = None
    error: Covariance | None = None
    discrepancy: Covariance | None = None

    @field_validator("observed")
    @classmethod
    def _one_or_several(cls, observed: Any) -> Any:
        if isinstance(observed, list | tuple) and any(
            isinstance(o, Mapping | Product | str) for o in observed
        ):
            return [_product(number, entry) for number, entry in enumerate(observed, 1)]
        return None if observed is None else array_or_source(observed)

    @field_validator("error")
    @classmethod
    def _stated(cls, error: Covariance | None) -> Covariance | None:
        if error:
            error.check_as_error()
        return error

    @model_validator(mode="after")
    def _check_tolerances(self) -> Self:
        if self.products and self.error:
            raise InputError("each product in observed has its own error, so leave out the output's.")
        stated = [("error", self.error), ("discrepancy", self.discrepancy)]
        stated += [(f"observed.{n}.error", product.error) for n, product in enumerate(self.products, 1)]
        if self.observed is None and self.error:
            raise InputError("error needs an observation: give observed.")
        if self.observed is None and (model := self.discrepancy) and (model.is_fitted or model.structural):
            raise InputError(
                "a discrepancy that is fitted or structural needs an observation: give observed."
            )
        for key, tolerance in stated:
            if tolerance and self.transform != "none" and not tolerance.units:
                raise InputError(
                    f'with transform = "{self.transform}", {key} needs units = "raw" or "transformed".'
                )
        return self

    @property
    def products(self) -> list[Product]:
        """The several observations, where `observed` lists them."""
        return self.observed if isinstance(self.observed, list) else []


def _product(number: int, entry: Any) -> Product:
    if not isinstance(entry, Mapping | Product):
        raise InputError(f"each product is a table of file, variable and error, not {entry!r:.60}.")
    try:
        return entry if isinstance(entry, Product) else Product(**entry)
    except SettingsError as error:
        raise SettingsError([((number, *keys), message) for keys, message in error.problems]) from None
