"""Fake models with known habits, and ways to look at what a study sent and scored."""

import re
from random import Random

import simengine as se
from tests.helpers import village_study


def text_of(request):
    return "\n".join(message["content"] for message in request.messages[:2])


def roster_of(request):
    return {int(n): line for n, line in re.findall(r"^(\d+)\. (.*)$", text_of(request), re.MULTILINE)}


def own_number(request):
    found = re.search(r"^You are person (\d+)", text_of(request), re.MULTILINE)
    return found and int(found[1])


def obedient(request):
    """A valid reply to any `ties` turn, chosen at random."""
    random, text = Random(request.key), text_of(request)
    ((key, schema),) = request.schema.json["properties"].items()
    own = None if "to drop" in text else own_number(request)
    taken = re.search(r"on the list so far: (.*)\.", text)
    taken = set(map(int, re.findall(r"\d+", taken[1]))) if taken else set()
    free = sorted(roster_of(request).keys() - {own} - taken)
    count = schema.get("minItems", min(3, len(free), schema["maxItems"]))
    chosen = [random.sample(free, 2) for _ in range(count)] if key == "pairs" else random.sample(free, count)
    if '"reason"' in text:
        chosen = [{"reason": f"because {one}", "pair" if key == "pairs" else "number": one} for one in chosen]
    return {key: chosen}


def first_five(request):
    return {"friends": [1, 2, 3, 4, 5]}


def spy(log, size=12, model=obedient, data=None, score=False, **params):
    """The results of one run, and its first attempts by turn."""
    sent = {}

    def watched(request):
        sent.setdefault(request.turn, request)
        return model(request)

    study = village_study({"name": watched}, size, params=params)
    study["data"] |= data or {}
    return se.run(study, log=log, score=score), sent


def means(results, condition=0):
    scores = results.findings()["summary"][condition]["scores"]
    return {(one["predictor"], one["metric"], one["subset"]): one["mean"] for one in scores}


def villages(count, size=40, **settings):
    from simengine.data.sources.synthetic import Synthetic

    return Synthetic(source="synthetic", worlds=list(range(1, count + 1)), size=size, **settings).load()
