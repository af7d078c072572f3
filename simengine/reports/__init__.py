"""A log, a ranking or an audit as one HTML page, and its figures as files for a paper."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from simengine.document.blocks import Page
from simengine.document.figures import figure_file
from simengine.document.html import to_html
from simengine.errors import StudyError
from simengine.log.database import Database
from simengine.log.reader import Reader
from simengine.observer import Observer
from simengine.reports.evidence import Evidence
from simengine.reports.files import figure_formats, page_path, write_file
from simengine.reports.study import PERSONAL_FIGURES, study_page
from simengine.study.setup import Trust
from simengine.text import printable

_QUIET = Observer()


@dataclass
class Report:
    path: Path
    figures: list[Path]
    findings: list[str]
    cautions: list[str]
    public: bool

    def __fspath__(self) -> str:
        return str(self.path)


def report(
    source: Any,
    out: str | Path | None = None,
    *,
    figures: str | Sequence[str] | None = None,
    public: bool = False,
    world: str | int | None = None,
    trust: Trust = False,
    observer: Observer = _QUIET,
) -> Report:
    """Write the page of a log, or of what `run`, `rank` or `audit` returned.

    `figures` names formats (svg, pdf, png or all) in which to write every figure too, in a folder beside the
    page. A `public` page has nothing about any one person. `world` is the one whose networks are drawn.
    """
    formats, source = figure_formats(figures), getattr(source, "log", source)
    if isinstance(source, str) or hasattr(source, "__fspath__"):
        log = Path(source)
        with Database(log) as database, observer.task("Reading"):
            path = page_path(out, log.with_name(f"{log.stem}{'-public' * public}.html"))
            evidence = Evidence(Reader(database), public, trust, observer)
            page = study_page(evidence, None if world is None else str(world))
        private = not public and bool(page.sharing)
    else:
        if public or world is not None:
            raise StudyError("`public` and `world` apply only to the report of a log. Leave them out.")
        name, page = _analysis_page(source)
        path, private = page_path(out, Path(f"{name}.html")), False
    folder = path.with_name(f"{path.stem}-figures")
    if public and any(any(folder.glob(f"{name}*")) for name in PERSONAL_FIGURES):
        raise StudyError(
            f"{folder} holds figures of a report that was not public. Remove it, or name another file."
        )
    with observer.task("Drawing"):
        write_file(path, to_html(page).encode(), private)
        files = _write_figures(page, folder, formats, private, observer)
    return Report(path, files, list(page.findings), list(page.cautions), public)


def _analysis_page(source: Any) -> tuple[str, Page]:
    result = source.to_json() if hasattr(source, "to_json") else source
    if isinstance(result, Mapping) and "ranking" in result:
        from simengine.analysis.rank.document import rank_page

        return "rank", rank_page(result)
    if isinstance(result, dict) and "widening" in result:
        from simengine.analysis.audit.document import audit_page

        return "audit", audit_page(result)
    raise StudyError(
        f"A report cannot be made from a {type(source).__name__}. Give a log, or what run, "
        "rank or audit returned."
    )


def _write_figures(
    page: Page, folder: Path, formats: Sequence[str], private: bool, observer: Observer
) -> list[Path]:
    files, captions, lacking = [], [], []
    for number, figure in enumerate(page.figures() if formats else (), 1):
        for format in formats:
            content, lettered = figure_file(figure, format, " · ".join(page.flags))
            files.append(
                write_file(
                    folder / f"{figure.name}.{format}",
                    content,
                    private and figure.name.startswith(PERSONAL_FIGURES),
                )
            )
            lacking += [files[-1].name] * (not lettered)
        captions.append(f"{figure.name}\nFigure {number}. {figure.title}. {figure.caption}\n")
    if files:
        write_file(folder / "captions.txt", printable("\n".join(captions)).encode(), private)
    if lacking:
        observer.notice(
            f"The font lacks some letters in {', '.join(lacking)}. "
            "SVG files leave the font to the viewer: use those."
        )
    return files
