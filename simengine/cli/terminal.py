"""Results on stdout and progress on stderr. Whatever is printed stays text: no markup, no escape codes."""

import json
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from decimal import Decimal
from pathlib import Path
from typing import TYPE_CHECKING, Any

import simengine as se
from simengine.observer import Observer, Tally
from simengine.text import printable

if TYPE_CHECKING:
    from simengine.document.blocks import Document

INTERRUPTED, NOT_ALL_COMPLETE = 130, 3
_SECONDS_BETWEEN_LINES = 10


def say(text: str = "") -> None:
    encoding = sys.stdout.encoding or "utf-8"
    print(printable(text).encode(encoding, "backslashreplace").decode(encoding))


def print_json(value: Any) -> None:
    import orjson

    plain = orjson.loads(orjson.dumps(value, default=_plain, option=orjson.OPT_SERIALIZE_NUMPY))
    print(json.dumps(plain))


def _plain(value: Any) -> Any:
    return float(value) if isinstance(value, Decimal) else str(value)


def print_document(document: "Document", full: bool) -> None:
    from simengine.document.terminal import to_lines

    say("\n".join(to_lines(document, full)))


def print_results(results: "se.Results", as_json: bool, full: bool) -> None:
    if as_json:
        print_json(results.to_json())
    else:
        print_document(results.document(full), full)


def write_report(result: Any, out: Path, figures: list[str] | None) -> None:
    terminal = Terminal()
    done = se.report(result, out, figures=figures, observer=terminal)
    if done.figures:
        terminal.notice(f"Figures: {done.figures[0].parent}")
    terminal.notice(f"Report: {done.path}")


def describe(tally: Tally) -> tuple[str, str]:
    left = tally.seconds_left()
    ending = f", {timedelta(seconds=round(left))} left" if left and tally.turns_done < tally.turns else ""
    cost = f", ${tally.cost_usd:,.4f}" if tally.cost_usd else ""
    totals = (tally.turns_done, tally.turns, "turns"), (tally.runs_done, tally.runs, "runs")
    counts = [f"{done:,}/{total:,} {noun}" for done, total, noun in totals if total]
    return (
        (", ".join(counts) or "no runs") + ending,
        f"calls: {tally.calls_made:,} made, {tally.calls_reused:,} reused, {tally.retries:,} retried; "
        f"{tally.turns_failed:,} turns failed; tokens: {tally.input_tokens:,} in "
        f"({tally.cached_tokens:,} cached), {tally.output_tokens:,} out{cost}",
    )


class Terminal(Observer):
    def confirm(self, question: str) -> bool | None:
        if not (sys.stdin and sys.stdin.isatty()):
            return None
        print(f"{printable(question)} [y/N] ", end="", file=sys.stderr, flush=True)
        return sys.stdin.readline().strip().lower() in ("y", "yes")

    @contextmanager
    def task(self, label: str) -> Iterator[Callable[[int, int], None]]:
        state = 0, 0

        def advance(done: int, total: int) -> None:
            nonlocal state
            state = done, total

        with self._showing(lambda: (*state, [f"{label}: {state[0]:,}/{state[1]:,}" if state[1] else label])):
            yield advance

    @contextmanager
    def watch(self, tally: Tally) -> Iterator[None]:
        try:
            with self._showing(lambda: (tally.turns_done, tally.turns, list(describe(tally)))):
                yield
        finally:
            self.notice("; ".join(describe(tally)))

    @contextmanager
    def _showing(self, read: Callable[[], tuple[int, int, list[str]]]) -> Iterator[None]:
        """Drawn from a thread, so that it moves while the event loop is busy."""
        if sys.stderr.isatty():
            from rich.console import Console, Group
            from rich.live import Live
            from rich.progress_bar import ProgressBar
            from rich.text import Text

            def draw() -> Group:
                done, total, lines = read()
                return Group(*map(Text, lines), ProgressBar(total or None, done, width=60))

            console = Console(stderr=True)
            with Live(console=console, get_renderable=draw, transient=True, redirect_stdout=False):
                yield
            return
        over = threading.Event()

        def report() -> None:
            while not over.wait(_SECONDS_BETWEEN_LINES):
                self.notice("; ".join(read()[2]))

        threading.Thread(target=report, daemon=True).start()
        try:
            yield
        finally:
            over.set()
