"""Persona wordings, plug-in code, and each condition's prompts as they read with stand-ins for the people."""

from collections import Counter
from dataclasses import replace
from hashlib import sha256
from pathlib import Path
from typing import Any

import orjson

from simengine.digests import to_json
from simengine.engine.choices import Source
from simengine.engine.personas import Phrase, Wording
from simengine.engine.world import Dataset, Truth, World
from simengine.exports.contents import Contents
from simengine.exports.formats import write_json
from simengine.exports.graphml import file_name
from simengine.exports.privacy import WITHHELD, Screen
from simengine.log.records import Run
from simengine.log.replies import source_used
from simengine.runs.dry import DryRun
from simengine.settings import parse_settings
from simengine.study.setup import Setup, UntrustedCode, restore_setup
from simengine.study.wording import load_wording
from simengine.text import plural

_STAND_INS = 12
_NO_SAY_IN_PROMPTS = ("score", "baselines", "score_answered", "tables", "report_run", "failed_share")
_STEPS = 3


def write_templates(folder: Path, contents: Contents) -> list[str]:
    """Returns what was left out."""
    folder.mkdir()
    reader, screen, notes = contents.reader, contents.screen, []
    wordings = {one.wording: Wording(**reader.document(one.wording)) for one in contents.conditions.values()}
    for name, wording in wordings.items():
        if screen:
            wording, withheld = _screened(wording, screen)
            screen.withheld["phrases"] += withheld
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
    prompts, left_out = prompt_templates(contents)
    for name, text in prompts.items():
        (folder / f"prompts-{file_name(contents.conditions[name].id)}.txt").write_text(text, encoding="utf-8")
    return notes + left_out


def prompt_templates(contents: Contents) -> tuple[dict[str, str], list[str]]:
    """By condition digest, and what was left out."""
    found, problems = {}, Counter[str]()
    for name, run in {run.condition.digest: run for run in contents.runs}.items():
        try:
            found[name] = _template(contents, run)
        except UntrustedCode:
            problems["their scenario is a plug-in, which runs only with --trust"] += 1
        except Exception:  # Stand-ins need not suit every param, and the rest of the export stands.
            why = "the prompts need the real data or quote it, or come from another version of simengine"
            problems[why] += 1
    notes = [f"No prompt template for {plural(many, 'condition')}: {why}." for why, many in problems.items()]
    return found, notes


def _template(contents: Contents, run: Run) -> str:
    """A dry run on a made-up world, so nothing of a real person can be in it."""
    condition, screen = run.condition, contents.screen
    built_in = contents.declarations[condition.digest].built_in(but_for=_NO_SAY_IN_PROMPTS)
    setup = restore_setup(contents.reader, condition, contents.trust, built_in)
    shown, params = contents.described[condition.digest]["params"], setup.params.model_dump(mode="json")
    shaping = {key: one for key, one in params.items() if key not in setup.scenario.scoring_params}
    withheld = any(shown.get(key, one) != one for key, one in shaping.items())
    if withheld or setup.scenario.version != condition.scenario["version"]:
        raise ValueError("these prompts cannot be shown")
    # A default may adapt to the data where the same value, if given, would not.
    given = shaping.keys() & setup.params.model_dump(exclude_defaults=True).keys()
    params = parse_settings(setup.scenario.Params, {key: shaping[key] for key in given}, "params")
    wording = _screened(setup.wording, screen)[0] if screen else setup.wording
    setup, run = Setup(setup.scenario, params, wording, None), run._replace(world="")
    world, truth = _stand_in(*contents.worlds[run.world_key])
    source = source_used(contents.results[run.run_id].counts)
    text = _dry_prompts(setup, run, world, truth, source)
    if screen and not condition.open_names:
        facts = {key: one for key, one in world.info.items() if isinstance(one, str)}
        masked = {
            key: f"<{key}>"
            for key, one in facts.items()
            if one in contents.hidden_worlds or screen.quotes_data(one, prose=True)
        }
        for key, mask in masked.items():
            text = text.replace(facts[key], mask)
        if text != _dry_prompts(setup, run, replace(world, info=world.info | masked), truth, source):
            raise ValueError("a withheld fact does more than stand in the prompt")
    if screen and not built_in and not screen.allows_text(text):
        raise ValueError("a plug-in's code can hold data")
    return (
        f"Params: {to_json(shown)}\nThe world is made up, with {_STAND_INS} nodes: "
        f"<name> and all numbers, limits among them, stand in for the data.\n\n{text}"
    )


def _dry_prompts(setup: Setup, run: Run, world: World, truth: Truth, source: Source) -> str:
    dataset = Dataset([world], {world.name: truth}, synthetic=True)
    fitted = orjson.loads(to_json(setup.scenario.prepare(setup.params, dataset, run.condition.seed)))
    scenario, lines = setup._replace(fitted=fitted).scenario_for(run, world, truth), []
    for turn, request, _ in DryRun(run, scenario, source=source).examples():
        lines.append(f"===== turn {turn.name} =====")
        lines += [f"--- {one['role']} ---\n{one['content']}" for one in request.messages]
        if request.schema.source == "tokens":
            lines.append("--- no reply: the probabilities of its first token are read ---\n")
        else:
            lines.append(f"--- reply schema ---\n{to_json(request.schema.json)}\n")
    if not lines:
        raise ValueError("nothing is asked")
    return "\n".join(lines)


def _stand_in(world: World, truth: Truth) -> tuple[World, Truth]:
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
        if names or isinstance(value, str | bool):
            info[key] = value
    series: list[list[float | None]] = [[float(step + node) for node in nodes] for step in range(_STEPS)]
    ids = [str(node + 1) for node in nodes]
    made_up = World("", ids, columns(world.attributes), ring if world.ties else (), world.directed, info)
    ties = None if truth.ties is None else ring
    return made_up, Truth(ties, columns(truth.attributes), series if truth.series else None)


def _screened(wording: Wording, screen: Screen) -> tuple[Wording, int]:
    """What simengine ships is public already. A user's phrases that quote values are withheld and counted."""
    withheld = 0
    default = load_wording(None)

    def cleaned(text: str, usual: str | None) -> str:
        nonlocal withheld
        if text == usual or not screen.quotes_data(text, prose=True):
            return text
        withheld += 1
        return WITHHELD

    phrases = {}
    for name, phrase in wording.attributes.items():
        usual = default.attributes.get(name, Phrase())
        values = {
            value: cleaned(words, usual.values.get(value))
            for value, words in phrase.values.items()
            if value in usual.values or not screen.quotes_data(value)
        }
        withheld += len(phrase.values) - len(values)
        template = phrase.template and cleaned(phrase.template, usual.template)
        phrases[name] = Phrase(template=template, values=values)
    unknown = cleaned(wording.unknown, default.unknown)
    return Wording(unknown=unknown, separator=wording.separator, attributes=phrases), withheld
