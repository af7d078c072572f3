"""The Files and Batch APIs, added to a fake server."""

from collections.abc import Callable
from random import Random
from typing import Any

import orjson
from aiohttp import web

from simengine.testing.server import Chat, FakeServer, completion


class FakeBatches:
    """A batch ends at the first look after `ready` allows it. Its results come back shuffled."""

    def __init__(self, server: FakeServer) -> None:
        self.batches: dict[str, dict[str, Any]] = {}
        self.answered: list[str] = []
        """The custom_id of each request that was billed."""
        self.ready: Callable[[], bool] = lambda: True
        self.expires: Callable[[str], bool] = lambda custom_id: False
        self.most_queued: int | None = None
        self.after: Callable[[str], web.Response | None] = lambda step: None
        """Called once `upload`, `create` or `download` has taken effect. It may replace the answer."""
        self._server = server
        self._files: dict[str, bytes] = {}
        server.app.router.add_post("/v1/files", self._upload)
        server.app.router.add_get("/v1/files/{id}/content", self._download)
        server.app.router.add_post("/v1/batches", self._create)
        server.app.router.add_get("/v1/batches", self._list)
        server.app.router.add_get("/v1/batches/{id}", self._retrieve)

    def _store(self, content: bytes) -> str:
        self._files[name := f"file-{len(self._files)}"] = content
        return name

    def _answer(self, step: str, usual: web.Response) -> web.Response:
        other = self.after(step)
        return usual if other is None else other

    async def _upload(self, request: web.Request) -> web.Response:
        file: Any = (await request.post())["file"]
        stored = {"id": self._store(file.file.read()), "object": "file"}
        return self._answer("upload", web.json_response(stored))

    async def _download(self, request: web.Request) -> web.Response:
        return self._answer("download", web.Response(body=self._files[request.match_info["id"]]))

    async def _create(self, request: web.Request) -> web.Response:
        batch = await request.json() | {"id": f"batch-{len(self.batches)}", "status": "in_progress"}
        self.batches[batch["id"]] = batch
        if self.most_queued and len(self._files[batch["input_file_id"]].splitlines()) > self.most_queued:
            problem = {"code": "token_limit_exceeded", "message": "Enqueued token limit reached"}
            batch |= {"status": "failed", "errors": {"data": [problem]}}
        return self._answer("create", web.json_response(batch))

    async def _list(self, request: web.Request) -> web.Response:
        newest_first = list(reversed(self.batches.values()))
        return web.json_response({"object": "list", "data": newest_first, "has_more": False})

    async def _retrieve(self, request: web.Request) -> web.Response:
        batch = self.batches[request.match_info["id"]]
        if batch["status"] == "in_progress" and self.ready():
            requests = self._files[batch["input_file_id"]].splitlines()
            lines = [self._result(orjson.loads(one)) for one in requests]
            Random(0).shuffle(lines)
            files: dict[str, list[bytes]] = {"output_file_id": [], "error_file_id": []}
            for line in lines:
                answered = (line["response"] or {}).get("status_code") == 200
                files["output_file_id" if answered else "error_file_id"].append(orjson.dumps(line))
            batch |= {field: self._store(b"\n".join(rows)) if rows else None for field, rows in files.items()}
            batch["status"] = "expired" if any(line["error"] for line in lines) else "completed"
        return web.json_response(batch)

    def _result(self, line: dict[str, Any]) -> dict[str, Any]:
        result = {"custom_id": line["custom_id"], "response": None, "error": None}
        if self.expires(line["custom_id"]):
            return result | {"error": {"code": "batch_expired", "message": "The window ended."}}
        chat = Chat(line["body"], {})
        answer = self._server.respond(chat)
        if isinstance(answer, web.Response):
            body = orjson.loads(answer.text or "")
            return result | {"response": {"status_code": answer.status, "body": body}}
        self.answered.append(line["custom_id"])
        return result | {"response": {"status_code": 200, "body": completion(chat, answer)}}
