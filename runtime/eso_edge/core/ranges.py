"""The range of values that a setting may take."""

import math
from dataclasses import dataclass


@dataclass(frozen=True)
class Range:
    """The closed range of a number, as in `Annotated[int, Range(1, 10)]`."""

    minimum: float
    maximum: float = math.inf

    def __contains__(self, number: float) -> bool:
        return self.minimum <= number <= self.maximum

    def __str__(self) -> str:
        if self.maximum == math.inf:
            return f"at least {self.minimum:g}"
        return f"from {self.minimum:g} to {self.maximum:g}"
