"""Fakes that cache and bill as providers document it. What passes is checked against their SDKs' types."""

import json
from collections.abc import Iterator
from datetime import UTC, datetime
from functools import cache
from typing import get_type_hints

from aiohttp import web
from anthropic.types import Message
from anthropic.types.message_create_params import MessageCreateParamsNonStreaming
from anthropic.types.messages import MessageBatch, MessageBatchIndividualResponse
from anthropic.types.messages.batch_create_params import Request
from openai.types.chat import ChatCompletion
from openai.types.chat.completion_create_params import CompletionCreateParamsNonStreaming
from pydantic import TypeAdapter

from simengine.testing import FakeServer
from simengine.testing.server import Chat, completion, from_schema

PRICE = {"input": 1, "cached_input": 0.1, "cache_write": 1.25, "output": 5}
_adapter = cache(TypeAdapter)


def check(kind, body):
    """The SDKs' types drop keys that they do not know, so none may be missing afterwards."""

    def whole(value):
        if isinstance(value, dict):
            return {key: whole(one) for key, one in value.items()}
        return list(map(whole, value)) if isinstance(value, list | Iterator) else value

    assert get_type_hints(kind) and whole(_adapter(kind).validate_python(body, strict=False)) == body


class Provider(FakeServer):
    """Text is cached only up to a mark. With none, `implicit` writes it all and never reads it."""

    def __init__(self, served=None, implicit=False, surcharge=None):
        super().__init__(self._chat_completion)
        self.served, self.implicit, self.surcharge = served, implicit, surcharge
        self.bill = self.uncached_bill = 0.0
        self.cache, self.batches, self.bodies, self.errors = set(), {}, [], []
        self.lose_confirmations = False
        self.app.router.add_post("/v1/messages", self._message)
        self.app.router.add_post("/v1/messages/batches", self._create)
        self.app.router.add_get("/v1/messages/batches", self._list)
        self.app.router.add_get("/v1/messages/batches/{id}", self._retrieve)
        self.app.router.add_get("/v1/messages/batches/{id}/results", self._results)
        self.app.router.add_post("/openai/deployments/{name}/chat/completions", self._deployment)

    def _checked(self, kind, body):
        try:
            check(kind, body)
        except Exception as error:
            self.errors.append(error)

    def _usage(self, chat, marked, share=1):
        total, prefix = len(chat.text) // 4, len(marked) // 4
        read, written = (0, 0) if prefix < 1024 else (prefix, 0) if marked in self.cache else (0, prefix)
        written = total if self.implicit and not marked else written
        self.cache.add(marked)
        cost = (total - read - written + 0.1 * read + 1.25 * written + 5 * 8) * share / 1e6
        self.bill += cost * (self.surcharge or 1)
        self.uncached_bill += (total + 5 * 8) / 1e6
        return total, read, written, cost

    def _chat_completion(self, chat):
        first = chat.messages[0]["content"]
        if not self.surcharge:
            self._checked(CompletionCreateParamsNonStreaming, chat.body)
        mark = "cache_control" if self.surcharge else "prompt_cache_breakpoint"
        total, read, written, cost = self._usage(chat, first[0]["text"] if mark in first[0] else "")
        usage = {"prompt_tokens": total, "completion_tokens": 8, "total_tokens": total + 8}
        usage["prompt_tokens_details"] = {"cached_tokens": read, "cache_write_tokens": written}
        usage |= {"cost": cost * self.surcharge} if self.surcharge else {}
        body = completion(chat, from_schema(chat)) | {
            "usage": usage,
            "model": self.served or chat.body["model"],
        }
        ChatCompletion.model_validate(body)
        return web.json_response(body)

    async def _deployment(self, request):
        if "api-version" not in request.query or "api-key" not in request.headers:
            return web.json_response({"error": {"message": "Resource not found"}}, status=404)
        return await self._chat(request)

    def _answer(self, body, share=1):
        self.bodies.append(body)
        self._checked(MessageCreateParamsNonStreaming, body)
        (system,) = body.get("system", [{"text": ""}])
        form = {"json_schema": body["output_config"]["format"]}
        chat = Chat(
            {"messages": [{"content": system["text"]}, *body["messages"]], "response_format": form}, {}
        )
        total, read, written, _ = self._usage(
            chat, system["text"] if "cache_control" in system else "", share
        )
        usage = {"input_tokens": total - read - written, "output_tokens": 8}
        usage |= {"cache_read_input_tokens": read, "cache_creation_input_tokens": written}
        content = [{"type": "thinking", "thinking": '{"friends": [0]}', "signature": "s"}]
        content.append({"type": "text", "text": json.dumps(from_schema(chat))})
        message = {
            "id": "m",
            "type": "message",
            "role": "assistant",
            "model": body["model"],
            "content": content,
        }
        return Message.model_validate(message | {"stop_reason": "end_turn", "usage": usage}).to_dict(
            mode="json"
        )

    async def _message(self, request):
        self.headers = request.headers
        return web.json_response(self._answer(await request.json()))

    def _state(self, name):
        counts = dict.fromkeys(("processing", "errored", "canceled", "expired"), 0)
        times = dict.fromkeys(("created_at", "expires_at"), datetime.now(UTC))
        state = {"id": name, "type": "message_batch", "processing_status": "ended", **times}
        state["results_url"] = f"{self.url}/messages/batches/{name}/results"
        counts["succeeded"] = len(self.batches[name])
        return MessageBatch.model_validate(state | {"request_counts": counts}).to_dict(mode="json")

    async def _create(self, request):
        lines = self.batches[name := f"msgbatch_{len(self.batches)}"] = []
        for at, one in enumerate((await request.json())["requests"]):
            self._checked(Request, one)
            if len(self.batches) == 1 and at < 2:
                error = {"type": "error", "error": {"type": "api_error", "message": "Internal"}}
                result = {"type": "errored", "error": error} if at else {"type": "expired"}
            else:
                result = {"type": "succeeded", "message": self._answer(one["params"], 0.5)}
            line = MessageBatchIndividualResponse.model_validate(
                {"custom_id": one["custom_id"], "result": result}
            )
            lines.insert(0, line.to_json(indent=None))
        return web.Response(status=502) if self.lose_confirmations else web.json_response(self._state(name))

    async def _list(self, request):
        return web.json_response({"data": list(map(self._state, reversed(self.batches))), "has_more": False})

    async def _retrieve(self, request):
        return web.json_response(self._state(request.match_info["id"]))

    async def _results(self, request):
        return web.Response(text="\n".join(self.batches[request.match_info["id"]]))
