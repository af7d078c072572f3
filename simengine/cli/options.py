"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

StudyFile = Annotated[Path, Argument(metavar="STUDY", help="A study's TOML file.")]
LogFile = Annotated[Path, Argument(metavar="LOG", help="A log that `run` wrote.")]
LogOption = Annotated[Path | None, Option("--log", help="The log. Default: cache/STUDY.duckdb.")]
Overrides = Annotated[list[str] | None, Option("--set", metavar="KEY=VALUE", help="Override a study key.")]
AsJson = Annotated[bool, Option("--json", help="Print the result as JSON.")]
NoScore = Annotated[bool, Option("--no-score", help="Leave out scoring.")]
Yes = Annotated[bool, Option("--yes", "-y", help="Spend without asking first.")]
Trust = Annotated[bool, Option("--trust", help="Run the plug-in code that is stored in the log.")]
