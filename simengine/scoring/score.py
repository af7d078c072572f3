"""Scores, and what a scenario declares about them."""

from dataclasses import KW_ONLY, dataclass
from typing import Literal, NamedTuple, get_args

Better = Literal["higher", "lower"] | None
Role = Literal["chance", "simple", "supervised", "rival", "reference", "truth"]

WORDING, WITHOUT_WORDING = "wording:", "without_wording:"
"""The predictor `wording:a` is the model under wording a alone, and `wording:a/1` in one order of it.

`without_wording:a` is the model under all its wordings but a.
"""


class Score(NamedTuple):
    """One number about one run. An undefined value (NaN) is left out. The subset `step:3` is step 3."""

    metric: str
    value: float
    predictor: str = "model"
    subset: str = "all"


@dataclass(frozen=True)
class Metric:
    """What a metric means. A name such as `gap_{attribute}` stands for a family of metrics.

    `headline` lists the subsets on which it stands in the main table. Leave it empty for a minor metric.
    For a metric about some of the people, `size` names the score that counts them, so few stay private.
    """

    name: str
    label: str = ""
    meaning: str = ""
    _: KW_ONLY
    better: Better = None
    range: tuple[float | None, float | None] = (None, None)
    headline: tuple[str, ...] = ("all",)
    size: str | None = None

    def __post_init__(self) -> None:
        if self.better not in ("higher", "lower", None):
            raise ValueError(f'better must be "higher", "lower" or None, not {self.better!r}')


@dataclass(frozen=True)
class Predictor:
    """A baseline's role. Of several with one role, the findings speak of the first that has a score.

    The model is tested against `chance`, `simple`, `supervised` and any other `rival`. A `reference`,
    such as a ceiling, is only shown. `truth` holds the real data's own figures.
    """

    name: str
    role: Role = "rival"
    label: str = ""

    def __post_init__(self) -> None:
        if self.role not in get_args(Role):
            raise ValueError(f"role must be one of {', '.join(get_args(Role))}, not {self.role!r}")


def family_member(family: str, name: str) -> str | None:
    """What stands for the braces in a name of this family: `age` for `gap_{attribute}` and `gap_age`."""
    start, brace, rest = family.partition("{")
    end = rest.partition("}")[2]
    if brace and name.startswith(start) and name.endswith(end):
        return name[len(start) : len(name) - len(end)] or None
    return None


PROBABILITY_METRICS = [
    Metric(
        "auc",
        "AUC",
        "How often a real case ranks above another. Chance is 0.5.",
        better="higher",
        range=(0, 1),
    ),
    Metric(
        "average_precision",
        meaning="The mean precision at the rank of each real case. Chance is the share of real cases.",
        better="higher",
        range=(0, 1),
    ),
    Metric(
        "brier", "Brier score", "The mean squared error of the probabilities.", better="lower", range=(0, 1)
    ),
    Metric(
        "calibration_error",
        meaning="The mean gap between the probability given and the real share, in ten bins.",
        better="lower",
        range=(0, 1),
        headline=(),
    ),
    Metric(
        "real_share",
        meaning="The share of real cases among those given about this probability.",
        range=(0, 1),
        headline=(),
    ),
]
"""Declarations for what `rank_scores` and `calibration_scores` give."""
