"""What `audit` gives back."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from simengine.analysis.audit import findings
from simengine.analysis.audit.findings import Row
from simengine.analysis.audit.measures import Values
from simengine.analysis.audit.subject import Subject
from simengine.scoring.groups import Groups
from simengine.text import printable


@dataclass(repr=False)
class Audit:
    settings: Row
    networks: list[Row]
    widening: list[Row]
    """For a log: each condition's gaps beside the real ones."""
    notes: list[str]
    nodes: list[tuple[Subject, Groups, Values]] = field(default_factory=list)

    @property
    def sentences(self) -> list[str]:
        return findings.sentences(self.networks, self.widening, self.settings["group"])

    def to_json(self) -> dict[str, Any]:
        """Plain values throughout. What is undefined is None."""
        return {
            "settings": self.settings,
            "notes": self.notes,
            "sentences": self.sentences,
            "largest_gap": findings.largest_gap(self.networks),
            "networks": self.networks,
            "widening": self.widening,
        }

    def node_values(self) -> list[Row]:
        """A row for each node of each network, with its group and its five measures."""
        return list(self._node_rows())

    def _node_rows(self) -> Iterator[Row]:
        for subject, groups, values in self.nodes:
            labels = [*groups.labels, None]
            columns = [one.tolist() for one in values.values()]
            for node, code, *own in zip(subject.ids, groups.codes.tolist(), *columns, strict=True):
                row = {"network": subject.name, "node": node, "group": labels[code]}
                yield row | dict(zip(values, own, strict=True))

    def __repr__(self) -> str:
        return printable("\n".join([*self.notes, *self.sentences]))
