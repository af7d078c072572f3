from aiohttp import web

from simengine.observer import Observer
from simengine.testing.server import completion

GOOD = {"friends": [1, 2], "pairs": [[1, 2]]}


def error(status, message, headers=None, **fields):
    return web.json_response({"error": {"message": message, **fields}}, status=status, headers=headers)


def altered(chat, answer=GOOD, finish="stop", message=None, **fields):
    body = completion(chat, answer, finish) | fields
    body["choices"][0]["message"] |= message or {}
    return web.json_response(body)


class Listener(Observer):
    def __init__(self, answer=None):
        self.said, self.answer = "", answer

    def notice(self, message):
        self.said += message + "\n"

    def confirm(self, question):
        self.notice(question)
        return self.answer
