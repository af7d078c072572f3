from typing import NamedTuple


class Score(NamedTuple):
    """One number about one run. A value that is undefined (NaN) is left out of the log."""

    metric: str
    value: float
    predictor: str = "model"
    subset: str = "all"
