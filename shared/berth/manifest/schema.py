"""The API's conventions for every field: camelCase names, exact types, and null meaning absent."""

from typing import Annotated, Any, Self, TypeVar

from pydantic import BaseModel, ConfigDict, Field, GetPydanticSchema, Strict, ValidationError, model_validator
from pydantic.alias_generators import to_camel
from pydantic_core import core_schema

from berth.manifest.errors import BadField

T = TypeVar("T")

_STRING_OR_NULL = core_schema.union_schema(
    [
        core_schema.str_schema(strict=True),
        core_schema.no_info_after_validator_function(lambda _: "", core_schema.none_schema()),
    ],
    mode="left_to_right",
    custom_error_type="string_type",
)

# Inside a map or a list, the API reads null as the empty string.
Text = Annotated[str, GetPydanticSchema(lambda _type, _handler: _STRING_OR_NULL)]
Items = Annotated[tuple[T, ...], Strict(False)]
Name = Annotated[str, Field(min_length=1)]
Int32 = Annotated[int, Field(ge=-(2**31), lt=2**31)]
Count = Annotated[int, Field(ge=0, lt=2**31)]
Positive = Annotated[int, Field(ge=1, lt=2**31)]
Percent = Annotated[int, Field(ge=0, le=100)]


class Schema(BaseModel):
    """Part of an API object. Fields it does not declare are ignored, unless `parse` is told otherwise."""

    model_config = ConfigDict(alias_generator=to_camel, strict=True, frozen=True, defer_build=True)

    def __deepcopy__(self, memo: dict[int, Any] | None = None) -> Self:
        """Nothing changes a schema, so pydantic need not copy one each time it serves as a default."""
        return self

    @model_validator(mode="before")
    @classmethod
    def _drop_nulls(cls, data: Any) -> Any:
        if isinstance(data, dict) and None in data.values():
            return {name: value for name, value in data.items() if value is not None}
        return data

    @classmethod
    def parse(cls, data: object, under: str = "", *, closed: bool = False) -> Self:
        """Raises BadField, with a path that starts at `under`. If `closed`, unknown fields are errors."""
        try:
            return cls.model_validate(data, extra="forbid" if closed else None)
        except ValidationError as error:
            raise BadField.first_of(error, under) from None
