"""Planted models whose probabilities are known, behind a real socket."""

import re
from math import exp, log

from aiohttp import web

import simengine as se
from simengine.testing.server import completion

GROUPS = ("ant", "bee", "cat", "dog")
ONE = {"prompt": "<{one}> <{other}>"}
WORDINGS = [{"prompt": f"Wording {at}: <{{one}}> <{{other}}>"} for at in range(1, 5)]


def people(text):
    return re.findall("<([^>]*)>", text)


def listing(chat, top):
    """A completion in OpenAI's shape, whose first token has these probabilities."""
    listed = [
        {"token": token, "logprob": log(chance), "bytes": list(token.encode())} for token, chance in top
    ]
    body = completion(chat, listed[0]["token"], "length")
    body["choices"][0]["logprobs"] = {"content": [listed[0] | {"top_logprobs": listed}], "refusal": None}
    body["usage"]["completion_tokens"] = 1
    return body


def answering(chance):
    """A responder that gives `chance(text)` for Yes, from whichever source is asked for."""

    def respond(chat):
        yes = chance(chat.text)
        if not chat.body.get("logprobs"):
            return {"probability": yes}
        top = [("Yes", 0.5 * yes), (" yes", 0.3 * yes), ("No", 0.6 * (1 - yes)), ("NO", 0.2 * (1 - yes))]
        return web.json_response(listing(chat, [*top, ("I", 0.1)]))

    return respond


def expit(log_odds):
    return 1 / (1 + exp(-log_odds))


def planted_data(chance, worlds=6, size=40, seed=0, directed=False):
    """People in four groups and of two sizes. `chance` takes two rows, and gives that of their tie."""
    nodes, ties = [], []
    for world in range(worlds):
        draws = se.Draws(seed, str(world), 0)
        rows = [
            {
                "id": f"p{at}",
                "place": f"w{world}",
                "group": GROUPS[draws.integer(f"g{at}", 0, 3)],
                "build": ("big", "small")[at % 2],
            }
            for at in range(size)
        ]
        luck = iter(draws.uniforms("ties", size * size))
        pairs = [
            (one, other)
            for one in rows
            for other in rows
            if one["id"] < other["id"] or (directed and one != other)
        ]
        ties += [
            {"place": f"w{world}", "source": one["id"], "target": other["id"]}
            for one, other in pairs
            if next(luck) < chance(one, other)
        ]
        nodes += rows
    return {"source": "table", "nodes": nodes, "ties": ties, "world": "place", "directed": directed}


def study(model, data, wordings=WORDINGS, params=None, **more):
    own = {"policy": "pairs", "attributes": ["group", "build"]} | ({"wordings": wordings} if wordings else {})
    return {"scenario": "ties", "data": data, "model": model, "params": own | (params or {})} | more


def scores(results, metric, predictor="model", subset="all"):
    frame = results.scores()
    return frame[(frame.metric == metric) & (frame.predictor == predictor) & (frame.subset == subset)]
