"""Printing a study's first prompts."""

import json

from simengine.cli.output import print_json, say
from simengine.cli.progress import Terminal
from simengine.results.summary import label
from simengine.runs.preview import preview
from simengine.study.spec import Study


def print_preview(study: Study, as_json: bool) -> None:
    terminal = Terminal()
    prompts = preview(study, observer=terminal)
    if as_json:
        print_json({"prompts": prompts})
    printed: set[str] = set()
    for prompt in () if as_json else prompts:
        condition = f"{label(prompt['factors'])}, " if prompt["factors"] else ""
        after = " (after made-up replies)" if prompt["after_replies"] else ""
        say(f"=== {condition}world {prompt['world']}, turn {prompt['turn']}{after}")
        for message in prompt["messages"]:
            say(f"--- {message['role']}")
            say("(as above)" if message["content"] in printed else message["content"])
            printed.add(message["content"])
        say(f"--- reply, in up to {prompt['max_tokens']:,} tokens\n{json.dumps(prompt['schema'])}\n")
    terminal.notice("Nothing was sent." if prompts else "The study has no prompt until input arrives.")
