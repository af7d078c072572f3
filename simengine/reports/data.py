"""All that a log's page may draw on. For a public page it has been screened before a word is written."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

from simengine.digests import to_json
from simengine.document.blocks import Section
from simengine.exports.contents import Contents
from simengine.exports.privacy import WITHHELD, Screen
from simengine.log.reader import Reader
from simengine.log.records import Condition, Run
from simengine.observer import Observer
from simengine.results.findings import Findings
from simengine.results.scoring import score_runs
from simengine.results.summary import summarise
from simengine.scenarios.declaration import checked
from simengine.study.setup import Trust


class ReportData:
    def __init__(self, reader: Reader, public: bool, trust: Trust, observer: Observer) -> None:
        self.reader, self.database, self.public = reader, reader.database, public
        self.scored = score_runs(reader, reader.runs(), observer, trust=trust, partial=True)
        self.screen = Screen(reader) if public else None
        self.contents = contents = Contents(reader, self.scored.scores, self.screen, trust)
        self._aliases: dict[str, dict[str, int]] = {}
        shown = {name: self._shown(one) for name, one in contents.conditions.items()}
        self.runs = [run._replace(condition=shown[run.condition.digest]) for run in contents.runs]
        self.results = {
            run.run_id: replace(contents.results[run.run_id], counts=contents.counts(run))
            for run in self.runs
        }
        self.summary = summarise(self.runs, self.results, contents.scores, contents.declarations)
        self.findings = Findings(self.summary)

    @cached_property
    def name(self) -> str:
        names = list(dict.fromkeys(one["study"]["name"] for one in self.reader.studies()))
        name = names[0] if len(names) == 1 and names[0] != "study" else self.database.path.stem
        return self.harmless(name) or "Study"

    def models_of_kind(self, kind: str) -> set[str]:
        return {one.condition.model["name"] for one in self.summary if one.condition.model["kind"] == kind}

    def run_sections(self, runs: Sequence[Run]) -> list[list[Section]]:
        """What the scenario gave for each of these runs."""
        query = "SELECT run_id, sections FROM store.scores WHERE run_id IN (SELECT unnest(?))"
        texts = dict(self.database.rows(query, [run.run_id for run in runs]))
        texts |= {row.run_id: row.sections for row in self.scored.fresh}
        found = [checked(list[Section], texts.get(run.run_id) or "[]", "A run's section") for run in runs]
        if not self.screen:
            return found
        own = self.contents.declarations[runs[0].condition.digest].built_in()
        return [
            [one for one in some if one.public and (own or self.screen.allows_text(one))] for some in found
        ]

    def harmless(self, text: str | None) -> str | None:
        """The text, unless the page is public and it quotes the data."""
        return None if text and self.screen and self.screen.quotes_data(text, prose=True) else text

    def _shown(self, condition: Condition) -> Condition:
        if not self.screen:
            return condition
        described = self.contents.described[condition.digest]
        factors = {key: one for key, one in condition.factors.items() if not key.startswith("params.")}
        # A model's identity holds its endpoint, which may be a private machine.
        screened = self.screen.settings(factors, [condition.scenario["name"]]) | {"model.identity": WITHHELD}
        shown = replace(
            condition,
            factors=self._aliased(factors, screened),
            params=self._aliased(condition.params, described["params"]),
            uses_truth=described["uses_truth"],
        )
        vars(shown).update(id=condition.id, digest=condition.digest)
        return shown

    def _aliased(self, real: dict[str, Any], screened: dict[str, Any]) -> dict[str, Any]:
        """Withheld values are numbered, so that conditions which differ in one are still told apart."""
        shown = dict(screened)
        for key in (key for key, value in screened.items() if value == WITHHELD):
            numbers = self._aliases.setdefault(key, {})
            shown[key] = f"[withheld {numbers.setdefault(to_json(real[key]), len(numbers) + 1)}]"
        return shown
