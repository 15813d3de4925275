"""What `doctor` prints: the results of checks, and the figures of a plan."""

from dataclasses import dataclass
from enum import Enum


class CheckStatus(Enum):
    """Only a failure changes the exit status."""

    OK = "ok"
    WARN = "warn"
    FAIL = "FAIL"


@dataclass(frozen=True)
class CheckResult:
    """One thing that was checked, and what was found."""

    status: CheckStatus
    subject: str
    text: str

    def __str__(self) -> str:
        return f"{self.status.value:<5} {self.subject:<12} {self.text}"


def passed(subject: str, text: str) -> CheckResult:
    return CheckResult(CheckStatus.OK, subject, text)


def warning(subject: str, text: str) -> CheckResult:
    return CheckResult(CheckStatus.WARN, subject, text)


def failed(subject: str, text: str) -> CheckResult:
    return CheckResult(CheckStatus.FAIL, subject, text)


class Basis(Enum):
    """How far a figure can be trusted."""

    MEASURED = "measured"
    GIVEN = "given"
    ESTIMATED = "estimated"


@dataclass(frozen=True)
class PlanFigure:
    """A number, and where it comes from."""

    value: float
    basis: Basis
    origin: str
