from simengine.cli.options import AsJson, LogOption, Overrides, StudyFile, Yes


def command(
    study: StudyFile,
    log: LogOption = None,
    overrides: Overrides = None,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Run a study live: each line of JSON on stdin gives one on stdout, such as a signal's estimates."""
    from simengine.cli.streaming import stream_lines
    from simengine.study.spec import Study, parse_overrides

    stream_lines(Study.load(study).override(parse_overrides(overrides or [])), log, yes=yes)
