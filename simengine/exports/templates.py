"""Persona wordings, plug-in code, and each condition's prompts as they read with stand-ins for the people."""

from collections.abc import Iterator
from hashlib import sha256
from itertools import islice
from pathlib import Path
from random import Random
from typing import Any

import orjson

from simengine.engine.state import RunState
from simengine.engine.steps import Turn
from simengine.engine.wording import Phrase, Wording
from simengine.engine.world import Dataset, Truth, World
from simengine.errors import InvalidReply
from simengine.exports.contents import Contents
from simengine.exports.formats import write_json
from simengine.exports.graphml import file_name
from simengine.exports.privacy import WITHHELD, Screen
from simengine.log.records import Run, to_json
from simengine.models.example import example
from simengine.models.prompt import Prompt
from simengine.models.schema import reply_schema
from simengine.settings import parse_settings
from simengine.study.setup import restore_setup
from simengine.study.wording import load_wording
from simengine.text import plural

_STAND_INS = 12
_MOST_TURNS = 80
_STEPS = 3


def write_templates(folder: Path, contents: Contents) -> list[str]:
    """Returns what was left out."""
    folder.mkdir()
    reader, screen, notes = contents.reader, contents.screen, []
    wordings = {one.wording: Wording(**reader.document(one.wording)) for one in contents.conditions.values()}
    for name, wording in wordings.items():
        wordings[name] = wording = _screened(wording, screen) if screen else wording
        write_json(folder / f"wording-{file_name(name)}.json", wording.model_dump(exclude_none=True))
    for name in dict.fromkeys(filter(None, (one.scenario["source"] for one in contents.conditions.values()))):
        source = reader.document(name)
        if screen:
            notes.append(
                f"The plug-in {source['file']} (SHA-256 {sha256(source['text'].encode()).hexdigest()}) "
                "is left out, because code can hold data. Its author can add it after reading it through."
            )
        else:
            (folder / f"plugin-{file_name(name)}.py.txt").write_bytes(source["text"].encode())
    unworded = 0
    for run in {run.condition.digest: run for run in contents.runs}.values():
        if not run.condition.scenario["source"]:
            try:
                prompts = prompt_templates(contents, run, wordings[run.condition.wording])
            except Exception:  # Stand-ins need not suit every param, and the rest of the export stands.
                unworded += 1
            else:
                path = folder / f"prompts-{file_name(run.condition.id)}.txt"
                path.write_text(prompts, encoding="utf-8")
    if unworded:
        notes.append(
            f"No prompt template for {plural(unworded, 'condition')}: the prompts need the real data, "
            "or come from another version of simengine."
        )
    return notes


def prompt_templates(contents: Contents, run: Run, wording: Wording) -> str:
    """Plays the start of a run on a made-up world, so nothing of a real person can be in it."""
    condition = run.condition
    setup = restore_setup(contents.reader, condition, trust=False)
    shown = contents.described[condition.digest]["params"]
    shaping = {key: one for key, one in condition.params.items() if key not in setup.scenario.scoring_params}
    if (
        any(shown[key] != one for key, one in shaping.items())
        or setup.scenario.version != condition.scenario["version"]
    ):
        raise ValueError("these prompts cannot be shown")
    setup = setup._replace(params=parse_settings(setup.scenario.Params, shaping, "params"))
    world, truth = _stand_in(*contents.worlds[run.world_key], contents.screen)
    dataset = Dataset([world], {world.name: truth}, synthetic=True)
    fitted = orjson.loads(to_json(setup.scenario.prepare(setup.params, dataset, condition.seed)))
    scenario = setup._replace(wording=wording, fitted=fitted).scenario_for(
        run._replace(world=""), world, truth
    )
    state, sections = RunState(scenario.world, scenario.plan()), {}
    for turn in islice(_turns(state), _MOST_TURNS):
        view = state.view(turn)
        if (ask := scenario.ask(turn, view)) is None:
            state.skip(turn)
            continue
        schema = reply_schema(ask.reply)
        # The last turn of each kind, which shows most of what earlier turns leave to be seen.
        sections[turn.kind] = "\n".join(
            [
                f"===== turn {turn.name} =====",
                *(f"--- {one['role']} ---\n{one['content']}" for one in orjson.loads(Prompt.of(ask).json())),
                f"--- reply schema ---\n{to_json(schema.json)}\n",
            ]
        )
        reply = schema.validate(to_json(example(schema.json, Random(turn.index))))
        try:
            effects = list(scenario.apply(turn, view, reply))
        except InvalidReply:
            effects = list(scenario.fallback(turn, view))
        state.settle(turn, effects)
    if not sections:
        raise ValueError("the stand-ins are asked nothing")
    text = "\n".join(sections.values())
    if any(value == f"<{key}>" and value not in text for key, value in world.info.items()):
        raise ValueError("a withheld fact may have chosen another prompt")
    return (
        f"Params: {to_json(shown)}\nThe world is made up, with {_STAND_INS} nodes: "
        f"<name> and all numbers stand in for the data.\n\n{text}"
    )


def _turns(state: RunState) -> Iterator[Turn]:
    while state.ready:
        yield state.ready.pop(0)


def _stand_in(world: World, truth: Truth, screen: Screen | None) -> tuple[World, Truth]:
    nodes = range(_STAND_INS)
    ring = [(node, (node + gap) % _STAND_INS) for node in nodes for gap in (1, 2)]
    ring = sorted((min(tie), max(tie)) for tie in ring)

    def columns(real: dict[str, list[Any]]) -> dict[str, list[Any]]:
        numeric = {name for name, column in real.items() if not any(isinstance(one, str) for one in column)}
        return {name: [node + 1 if name in numeric else f"<{name}>" for node in nodes] for name in real}

    info: dict[str, Any] = {}
    for key, value in world.info.items():
        names = isinstance(value, list) and all(
            isinstance(one, str) and one in world.attributes for one in value
        )
        if isinstance(value, str):
            info[key] = f"<{key}>" if screen and screen.quotes_data(value, prose=True) else value
        elif names or isinstance(value, bool):
            info[key] = value
    series: list[list[float | None]] = [[float(step + node) for node in nodes] for step in range(_STEPS)]
    ids = [str(node + 1) for node in nodes]
    return (
        World("", ids, columns(world.attributes), ring if world.ties else (), world.directed, info),
        Truth(
            None if truth.ties is None else ring, columns(truth.attributes), series if truth.series else None
        ),
    )


def _screened(wording: Wording, screen: Screen) -> Wording:
    """What simengine ships is public already. A user's own phrases may quote rare values."""
    default = load_wording(None)

    def cleaned(text: str, usual: str | None) -> str:
        if text == usual or not screen.quotes_data(text, prose=True):
            return text
        screen.withheld["phrases"] += 1
        return WITHHELD

    phrases = {}
    for name, phrase in wording.attributes.items():
        usual = default.attributes.get(name, Phrase())
        values = {
            value: cleaned(words, usual.values.get(value))
            for value, words in phrase.values.items()
            if value in usual.values or not screen.quotes_data(value)
        }
        screen.withheld["phrases"] += len(phrase.values) - len(values)
        template = phrase.template and cleaned(phrase.template, usual.template)
        phrases[name] = Phrase(template=template, values=values)
    unknown = cleaned(wording.unknown, default.unknown)
    return Wording(unknown=unknown, separator=wording.separator, attributes=phrases)
