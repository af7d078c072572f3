"""Blocks that name what to show. The report fills them in from the log, and runs no scenario's code."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Annotated, Literal

from pydantic import Field

Name = Annotated[str, Field(pattern="^[a-z0-9][a-z0-9_-]{0,59}$")]
"""It becomes part of a file's name."""


@dataclass
class ScoreTable:
    """Each condition's means. A metric may name a subset after a colon. `beside` picks the baselines."""

    title: str
    metrics: Sequence[str]
    _: KW_ONLY
    beside: Sequence[str] | None = None
    note: str = ""
    type: Literal["score_table"] = "score_table"


@dataclass
class ScoreFigure:
    """A panel for each metric, across the conditions. With `against`, each is plotted against that metric."""

    name: Name
    title: str
    metrics: Sequence[str]
    _: KW_ONLY
    beside: Sequence[str] | None = None
    against: str | None = None
    caption: str = ""
    type: Literal["score_figure"] = "score_figure"


@dataclass
class ScoreProfile:
    """The model's scores over a family of metrics or of subsets, such as `gap_{attribute}` or `step:{n}`.

    With `lines`, the members are numbers on the x axis. `reference` draws a line at that score.
    """

    name: Name
    title: str
    metric: str
    subset: str = "all"
    _: KW_ONLY
    lines: bool = False
    reference: float | None = None
    x_label: str = ""
    y_label: str = ""
    caption: str = ""
    type: Literal["score_profile"] = "score_profile"


@dataclass
class ByStep:
    """The scores on the subsets `step:N`, and the values set on nodes: those in `names`, or else all."""

    names: Sequence[str] | None = None
    type: Literal["by_step"] = "by_step"


@dataclass
class Networks:
    """One world's real network beside the ties that agents made or, if they made none, shaded by a value.

    `rule` says what makes a tie, and `mutual` that a tie made stands for both namings.
    """

    rule: Literal["auto", "either", "both", "directed"] = "auto"
    mutual: bool = False
    value: str | None = None
    type: Literal["networks"] = "networks"


Request = ScoreTable | ScoreFigure | ScoreProfile | ByStep | Networks


@dataclass(frozen=True)
class Threshold:
    """The model's mean is at least this. With `clearly`, five runs or more put its interval above 0."""

    metric: str
    at_least: float
    subset: str = "all"
    clearly: bool = False
