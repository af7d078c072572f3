from simengine.cli.options import AsJson, LogOption, NoScore, Overrides, StudyFile, Yes


def command(
    study: StudyFile,
    log: LogOption = None,
    overrides: Overrides = None,
    no_score: NoScore = False,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Run or resume a study, then print its scores."""
    from simengine.cli.running import run_study
    from simengine.study.spec import Study, parse_overrides

    loaded = Study.load(study).override(parse_overrides(overrides or []))
    run_study(loaded, log, score=not no_score, yes=yes, as_json=as_json)
