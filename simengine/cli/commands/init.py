from pathlib import Path
from typing import Annotated

from typer import Argument


def command(folder: Annotated[Path, Argument(metavar="DIR", help="A new or existing folder.")]) -> None:
    """Make a workspace with an example that runs as it is."""
    import shlex

    from simengine.cli.output import say
    from simengine.study.workspace import init
    from simengine.text import plural

    written = init(folder)
    say(f"Wrote {plural(len(written), 'file')} in {folder}. Files that were there are unchanged. Next:")
    say(f"  cd {shlex.quote(str(folder))}")
    say("  simengine run scenarios/example.toml --preview\n  simengine run scenarios/example.toml")
