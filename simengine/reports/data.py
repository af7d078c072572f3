"""All that a log's page may draw on. For a public page it has been screened before a word is written."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

from simengine.document.blocks import Section
from simengine.exports.contents import Contents
from simengine.exports.privacy import Screen
from simengine.exports.public import MIN_SIZE, PublicContents
from simengine.log.reader import Reader
from simengine.log.records import Run
from simengine.observer import Observer
from simengine.results.findings import Findings
from simengine.results.primary import as_shown, read_comparisons
from simengine.results.results import Results
from simengine.results.scoring import score_runs
from simengine.results.summary import summarise
from simengine.scenarios.declaration import checked
from simengine.study.setup import Trust


class ReportData:
    def __init__(
        self,
        reader: Reader,
        public: bool,
        trust: Trust,
        observer: Observer,
        held: Results | None = None,
        min_size: int = MIN_SIZE,
        world_names: bool = False,
    ) -> None:
        """With results that the caller has `held`, the page says just what they say."""
        self.reader, self.database, self.public = reader, reader.database, public
        self.scored = score_runs(reader, reader.runs(), observer, trust=trust, partial=True)
        scores = self.scored.scores | (held.run_scores if held else {})
        self.contents = contents = (
            PublicContents(reader, scores, trust, Screen(reader), min_size, world_names)
            if public
            else Contents(reader, scores, trust)
        )
        self.screen = contents.screen
        shown = {name: contents.shown(one) for name, one in contents.conditions.items()}
        self.runs = [run._replace(condition=shown[run.condition.digest]) for run in contents.runs]
        self.results = {
            run.run_id: replace(contents.results[run.run_id], counts=contents.counts(run))
            for run in self.runs
        }
        self.summary = summarise(
            self.runs, self.results, contents.scores, contents.declarations, held.metric if held else None
        )
        comparisons = held.comparisons if held else read_comparisons(reader)
        pairs = [(one, shown[name]) for name, one in contents.conditions.items()]
        comparisons = [as_shown(one, pairs) for one in comparisons]
        self.findings = Findings(self.summary, comparisons, held.margin if held else None)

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
        if runs[0].world_key in self.contents.small:
            return [[]]
        own = self.contents.declarations[runs[0].condition.digest].built_in()
        return [
            [one for one in some if one.public and (own or self.screen.allows_text(one))] for some in found
        ]

    def harmless(self, text: str | None) -> str | None:
        """The text, unless the page is public and it quotes the data."""
        return None if text and self.screen and self.screen.quotes_data(text, prose=True) else text
