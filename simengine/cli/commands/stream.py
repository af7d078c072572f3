from simengine.cli.options import AsJson, LogOption, Overrides, StudyFile, Yes


def command(
    study: StudyFile,
    log: LogOption = None,
    overrides: Overrides = None,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Estimate a signal live: a JSON line of readings on stdin gives one of estimates on stdout."""
    from simengine.cli.streaming import stream_lines
    from simengine.study.spec import Study, parse_overrides

    stream_lines(Study.load(study).override(parse_overrides(overrides or [])), log, yes=yes)
