from pathlib import Path
from typing import Annotated

from typer import Argument

from simengine.cli.options import AsJson, LogOption, Overrides

DEMOS = Path(__file__).parents[2] / "demos"


def command(
    scenario: Annotated[str, Argument(help="Which demo: ties or signal.")] = "ties",
    log: LogOption = None,
    overrides: Overrides = None,
    as_json: AsJson = False,
) -> None:
    """Run a small synthetic study on the embedded model."""
    from simengine.cli.running import run_study
    from simengine.errors import StudyError, suggest
    from simengine.study.spec import Study, parse_overrides

    names = sorted(file.stem for file in DEMOS.glob("*.toml"))
    if scenario not in names:
        raise StudyError(f"There is no demo '{scenario}'. {suggest(scenario, names)}")
    name = "demo" if scenario == "ties" else f"demo-{scenario}"
    study = Study(Study.load(DEMOS / f"{scenario}.toml").values, Path.cwd(), name)
    run_study(
        study.override(parse_overrides(overrides or [])),
        log,
        score=True,
        yes=False,
        report=True,
        as_json=as_json,
    )
