"""The page that a command writes of its own result."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

ReportFile = Annotated[Path | None, Option("--report", metavar="FILE", help="Write an HTML page too.")]
Figures = Annotated[
    list[str] | None,
    Option("--figures", metavar="FORMAT", help="Write the page's figures too: svg, pdf, png or all."),
]


def check_report(out: Path | None, figures: list[str] | None) -> None:
    """Before the work, which may be long."""
    if out or figures:
        from simengine.errors import StudyError
        from simengine.reports.files import figure_formats, page_path

        if not out:
            raise StudyError("--figures writes the figures of a page. Add --report FILE.html.")
        figure_formats(figures)
        if not out.is_dir():
            page_path(out, out)


def write_report(result: Any, out: Path | None = None, figures: list[str] | None = None) -> None:
    from simengine.cli.progress import Terminal
    from simengine.reports import report

    terminal = Terminal()
    done = report(result, out, figures=figures, observer=terminal)
    if done.figures:
        terminal.notice(f"Figures: {done.figures[0].parent}")
    terminal.notice(f"Report: {done.path}")
