"""All that a log's page may draw on. For a public page it has been screened before a word is written."""

from collections import Counter
from dataclasses import replace
from functools import cached_property
from typing import Any

from simengine.exports.contents import Contents
from simengine.exports.privacy import WITHHELD, Screen
from simengine.log.reader import Reader
from simengine.log.records import Condition, RunResult, to_json
from simengine.observer import Observer
from simengine.results.differences import Row
from simengine.results.findings import findings
from simengine.results.scoring import score_runs, stored_scores
from simengine.study.setup import Trust, UntrustedCode


class Evidence:
    def __init__(self, reader: Reader, public: bool, trust: Trust, observer: Observer) -> None:
        self.reader, self.database, self.public, self.trust = reader, reader.database, public, trust
        self.untrusted = False
        """Whether scores are missing because a plug-in was not to be run."""
        try:
            scores = score_runs(reader, reader.runs(), observer, trust=trust)[0]
        except UntrustedCode:
            scores, self.untrusted = stored_scores(reader)[0], True
        self.screen = Screen(reader) if public else None
        self.contents = Contents(reader, scores, self.screen)
        self._aliases: dict[str, dict[str, int]] = {}
        shown = {name: self._shown(one) for name, one in self.contents.conditions.items()}
        self.runs = [run._replace(condition=shown[run.condition.digest]) for run in self.contents.runs]
        logged = reader.run_results()
        self.run_results = {run.run_id: logged.get(run.run_id, RunResult()) for run in self.runs}
        self.findings = findings(self.runs, self.run_results, self.contents.scores)
        self.summary = self.findings["summary"]

    @cached_property
    def name(self) -> str:
        names = list(dict.fromkeys(one["study"]["name"] for one in self.reader.studies()))
        name = names[0] if len(names) == 1 and names[0] != "study" else self.database.path.stem
        return self.harmless(name) or "Study"

    @cached_property
    def counts(self) -> Counter[str]:
        """What the scenarios counted, such as fallbacks."""
        counts: Counter[str] = Counter()
        for row in self.summary:
            own = not self.screen or not self.contents.conditions[row["condition_digest"]].scenario["source"]
            for name, count in row["counts"].items():
                if own or (self.screen and self.screen.allows_label(name)):
                    counts[name] += count
        return counts

    def by_scenario(self) -> dict[str, list[Row]]:
        """The summary's rows. Scenarios are never pooled, or drawn on the same axes."""
        names = dict.fromkeys(row["scenario"] for row in self.summary)
        return {name: [row for row in self.summary if row["scenario"] == name] for name in names}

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
