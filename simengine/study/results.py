"""What `run`, `replay` and `score` give back."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from simengine.log.records import Ending, Run
from simengine.observer import Tally
from simengine.scoring.score import Score
from simengine.study.summary import summarise


@dataclass
class Results:
    log: Path
    run_list: list[Run]
    endings: dict[str, Ending]
    """By run id, for every run."""
    run_scores: dict[str, list[Score]]
    """By run id, for the complete runs, if they were scored."""
    tally: Tally = field(default_factory=Tally)
    differences: dict[str, str] | None = None
    """After a replay, by run id: how it departed from the log."""

    @property
    def complete(self) -> bool:
        return all(ending.status == "complete" for ending in self.endings.values())

    def summary(self) -> list[dict[str, Any]]:
        return summarise(self.run_list, self.endings, self.run_scores)

    def to_json(self) -> dict[str, Any]:
        runs = [
            {"run_id": run.run_id, "condition_id": run.condition.id, "model": run.condition.model["name"]}
            | {"world": run.world, "replicate": run.replicate, "params": run.condition.params}
            | asdict(self.endings[run.run_id])
            for run in self.run_list
        ]
        scores = [
            {"run_id": run_id} | one._asdict() for run_id, listed in self.run_scores.items() for one in listed
        ]
        result = {"log": str(self.log), "summary": self.summary(), "runs": runs, "scores": scores}
        replayed = {} if self.differences is None else {"differences": self.differences}
        return result | {"calls": asdict(self.tally)} | replayed
