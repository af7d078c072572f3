from typing import Annotated

from typer import Option

from simengine.cli.options import AsJson, Full, LogOption, NoScore, Overrides, StudyFile, Yes


def command(
    study: StudyFile,
    log: LogOption = None,
    overrides: Overrides = None,
    no_score: NoScore = False,
    yes: Yes = False,
    preview: Annotated[
        bool, Option("--preview", help="Print a prompt of each kind, and send nothing.")
    ] = False,
    ray: Annotated[
        str | None, Option(metavar="ADDRESS", help="RunState runs on this Ray cluster, or `local`.")
    ] = None,
    full: Full = False,
    as_json: AsJson = False,
) -> None:
    """Run or resume a study, then print its scores."""
    from simengine.cli.preview import print_preview
    from simengine.cli.running import run_study
    from simengine.study.spec import Study, parse_overrides

    loaded = Study.load(study).override(parse_overrides(overrides or []))
    if preview:
        print_preview(loaded, as_json)
    else:
        run_study(loaded, log, score=not no_score, yes=yes, ray=ray, as_json=as_json, full=full)
