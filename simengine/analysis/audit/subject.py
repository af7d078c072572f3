"""What is audited, and under which settings."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any

from pydantic import Field
from scipy import sparse

from simengine.engine.world import Attribute
from simengine.scenarios.links.scenario import LinkSettings


class AuditSettings(LinkSettings):
    group: str = "gender"
    seed: Annotated[int, Field(ge=0)] = 0
    splits: Annotated[int, Field(ge=0, le=1000)] = 10
    permutations: Annotated[int, Field(ge=99, le=1_000_000)] = 4999
    sources: Annotated[int, Field(ge=2)] | None = None


@dataclass(eq=False)
class Rankers:
    """The agents of one condition of a `links` study, in one world."""

    about: dict[str, Any]
    k: Sequence[int]
    splits: list[Any] = field(default_factory=list)
    """For each replicate, what `Fairness.add` takes."""
    short_rankings: int = 0
    failed_turns: int = 0


@dataclass(eq=False)
class Subject:
    name: str
    world: str
    """Names the draws, so that a split here is the split of a `links` run in the world of this name."""
    ids: Sequence[str]
    network: sparse.csr_array
    columns: Mapping[str, Sequence[Attribute]]
    about: dict[str, Any] = field(default_factory=dict)
    """Where it comes from: `synthetic`, `citation`, and for a run its `run_id`, `model` and `condition`."""
    notes: list[str] = field(default_factory=list)
    people: str = ""
    """The file that `columns` come from, if the network's own has only ties."""
    real: "Subject | None" = None
    """For a simulated network: the real one among the same nodes."""
    rankers: list[Rankers] = field(default_factory=list)


@dataclass
class Found:
    """What one argument of the audit holds."""

    subjects: list[Subject]
    notes: list[str] = field(default_factory=list)
    settings: dict[str, Any] = field(default_factory=dict)
    """Those that a study or a log implies."""
    heeded: tuple[str, ...] = ()
    """The fields of the user's choice that apply to this kind of argument."""
