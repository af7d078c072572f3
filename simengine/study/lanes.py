"""A study's models, ready to be called."""

import os
from dataclasses import dataclass

from simengine.log.records import Run
from simengine.models.protocol import Model
from simengine.models.retry import Retrying
from simengine.models.scripted import ScriptedModel
from simengine.observer import Observer
from simengine.study.design import Design


@dataclass(eq=False)
class Lane:
    width: int
    model: Model


class Lanes:
    def __init__(self, design: Design, observer: Observer) -> None:
        made: dict[int, Lane] = {}
        for choice in design.models.values():
            settings = choice.settings
            if id(choice) in made:
                continue
            if choice.script:
                made[id(choice)] = Lane(settings.concurrency or 64, ScriptedModel(choice.script))
            elif choice.weights:
                from simengine.models.embedded.model import EmbeddedModel

                made[id(choice)] = Lane(1, Retrying(EmbeddedModel(settings, choice.weights)))
            else:
                from simengine.models.http import HttpModel

                key = os.environ.get(settings.api_key_env) if settings.api_key_env else None
                made[id(choice)] = Lane(
                    settings.concurrency or 64, Retrying(HttpModel(settings, settings.endpoint, key))
                )
        self._lanes = {condition: made[id(choice)] for condition, choice in design.models.items()}
        self.all = list(made.values())

    def of(self, run: Run) -> Lane:
        return self._lanes[run.condition.id]

    def model(self, run: Run) -> Model:
        return self.of(run).model

    async def close(self) -> None:
        for lane in self.all:
            await lane.model.close()
