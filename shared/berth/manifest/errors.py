"""What can be wrong with a manifest, said so that its author can find the place."""

from typing import Self

from pydantic import ValidationError

# In place of pydantic's wording, where that speaks of Python.
_PROBLEMS = {
    "missing": "is required",
    "extra_forbidden": "is not a known field",
    "model_type": "should be a mapping",
    "dict_type": "should be a mapping",
    "tuple_type": "should be a list",
    "list_type": "should be a list",
    "string_type": "should be a string (quote it if it looks like a number or a boolean)",
    "string_too_short": "should not be empty",
    "too_short": "should not be empty",
    "int_type": "should be a whole number",
    "bool_type": "should be true or false",
}


class BadField(Exception):
    """A field of the wrong type or value. The problem never quotes the value, which could be a secret."""

    def __init__(self, field: str, problem: str) -> None:
        super().__init__(field, problem)
        self.field = field
        self.problem = problem

    def __str__(self) -> str:
        return f"{self.field}: {self.problem}" if self.field else self.problem

    @classmethod
    def first_of(cls, error: ValidationError, under: str = "") -> Self:
        detail = error.errors(include_url=False, include_input=False)[0]
        if detail["loc"][-1:] == ("[key]",):
            detail["loc"] = detail["loc"][:-1]
        steps = (f"[{step}]" if isinstance(step, int) else f".{step}" for step in detail["loc"])
        wording = detail["msg"].removeprefix("Value error, ").removeprefix("Input ")
        return cls((under + "".join(steps)).removeprefix("."), _PROBLEMS.get(detail["type"], wording))


class BadDocument(Exception):
    """Bytes that are not usable YAML or JSON. Lines count from 1."""

    def __init__(self, line: int, cause: str) -> None:
        super().__init__(line, cause)
        self.line = line
        self.cause = cause

    def __str__(self) -> str:
        return f"line {self.line}: {self.cause}"
