from typing import Annotated

from typer import Option

from simengine.cli.options import AsJson, Full, Overrides, StudyFile
from simengine.cli.reporting import Figures, ReportFile, check_report, write_report

Attributes = Annotated[list[str] | None, Option("--attribute", help="Rank this one. Repeat it for each.")]
Every = Annotated[bool, Option("--all", help="Rank every attribute in the data.")]


def command(
    study: StudyFile,
    attributes: Attributes = None,
    every: Every = False,
    overrides: Overrides = None,
    report: ReportFile = None,
    figures: Figures = None,
    full: Full = False,
    as_json: AsJson = False,
) -> None:
    """Rank the attributes that drive the real ties in a study's data. No model is called."""
    from simengine.analysis.rank.verb import rank
    from simengine.cli.output import print_json, show
    from simengine.cli.progress import Terminal
    from simengine.study.spec import parse_overrides

    check_report(report, figures)
    changes = parse_overrides(overrides or [])
    result = rank(study, attributes=attributes, all_attributes=every, set=changes, observer=Terminal())
    if as_json:
        print_json(result)
    else:
        show(result.document(), full)
    if report:
        write_report(result, report, figures)
