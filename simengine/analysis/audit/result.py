"""What `audit` gives back."""

from dataclasses import dataclass
from typing import Any, ClassVar

from simengine.analysis.audit import findings
from simengine.analysis.audit.document import audit_document
from simengine.analysis.audit.findings import Row
from simengine.analysis.audit.measures import Values
from simengine.analysis.audit.subject import Subject
from simengine.document.blocks import Caution, Document
from simengine.results.cautions import about_origin
from simengine.scoring.groups import Groups
from simengine.text import plural, printable


@dataclass(repr=False)
class Audit:
    settings: Row
    networks: list[Row]
    widening: list[Row]
    """For a log: each condition's gaps beside the real ones."""
    left_out: list[str]
    """And whatever else the readers had to say."""
    nodes: list[tuple[Subject, Groups, Values]]

    command: ClassVar[str] = "audit"

    @property
    def notes(self) -> list[str]:
        return [one.message for one in self._cautions()]

    def document(self) -> Document:
        names: dict[str, list[str]] = {}
        for network in self.networks:
            for note in network["notes"]:
                names.setdefault(note, []).append(network["name"])
        cautions = self._cautions()
        for note, some in names.items():
            which = some[0] if len(some) == 1 else plural(len(some), "network")
            cautions.append(Caution("data", note if len(some) == len(self.networks) else f"{which}: {note}"))
        return audit_document(self.networks, self.widening, self.settings, self.sentences, cautions)

    def _cautions(self) -> list[Caution]:
        found = [Caution("data", note) for note in self.left_out]
        found += about_origin(any(one["synthetic"] for one in self.networks))
        for one in (one for its in self.networks for one in (its, *its["agent_links"]) if "model" in one):
            found += about_origin(False, one["model"], one["model_kind"], one["toy_model"])
            if one.get("short_rankings") or one.get("failed_turns"):
                message = (
                    f"{one['condition']}: {plural(one['short_rankings'], 'short ranking')}, whose empty "
                    f"places are misses, and {plural(one['failed_turns'], 'failed turn')}, left out for all "
                    "predictors."
                )
                found.append(Caution("failed_turns", message))
            if one["uses_truth"]:
                message = f"{one['condition']} used the truth: {one['uses_truth']}."
                found.append(Caution("uses_truth", message, "Used the truth"))
        return list(dict.fromkeys(found))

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
        rows = []
        for subject, groups, values in self.nodes:
            labels, columns = [*groups.labels, None], [one.tolist() for one in values.values()]
            for node, code, *own in zip(subject.ids, groups.codes.tolist(), *columns, strict=True):
                row = {"network": subject.name, "node": node, "group": labels[code]}
                rows.append(row | dict(zip(values, own, strict=True)))
        return rows

    def _repr_html_(self) -> str:
        from simengine.document.html import to_notebook

        return to_notebook(self.document())

    def __repr__(self) -> str:
        return printable("\n".join([*self.notes, *self.sentences]))
