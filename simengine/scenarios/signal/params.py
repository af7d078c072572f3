from typing import Annotated, Literal

from pydantic import Field, StrictInt

import simengine as se


class SignalParams(se.Params):
    policy: Literal["online"] = "online"
    missing: Annotated[float, Field(ge=0, lt=1)] = 0.3
    """The share of nodes whose readings are hidden."""
    mask: Literal["fixed", "fresh", "blocks"] = "fixed"
    outage: Annotated[StrictInt, Field(ge=1)] = 6
    """Steps in a block."""
    warm_start: Annotated[StrictInt, Field(ge=0)] = 0
    noise: Annotated[float, Field(ge=0, le=1e15)] = 0.0
    """A standard deviation, in the readings' unit."""
    history: Annotated[StrictInt, Field(ge=0, le=1000)] = 1
    neighbour_estimates: bool = False
    distances: bool = False
    hint: Literal["none", "kriging", "neighbour_mean", "persistence", "glms", "gsign"] = "none"
    digits: Annotated[StrictInt, Field(ge=1, le=15)] = 6
    """Significant digits of a number in a prompt."""
    nodes_per_call: Annotated[StrictInt, Field(ge=1, le=100)] = 1
    barrier: bool = False
    """Hold each step until the one before is done. It changes the time taken, and nothing else."""
    frequencies: Annotated[StrictInt, Field(ge=1)] | None = None
    glms_step: Annotated[float, Field(gt=0, le=2)] | None = None
    """Above 2 the filter diverges."""
    gsign_step: Annotated[float, Field(gt=0, le=1e15)] | None = None
    live: bool = False
    """Set by `stream`: readings come from outside, not from the data file."""
