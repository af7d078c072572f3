from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

from simengine.cli import options


def command(
    files: Annotated[
        list[Path], Argument(metavar="FILE...", help="Edge lists, adjacency lists or matrices.")
    ],
    truth: Annotated[Path | None, Option(help="The real network.")] = None,
    nodes: Annotated[Path | None, Option(help="A table of everyone, with their attributes.")] = None,
    attributes: Annotated[
        list[str] | None,
        Option("--attribute", help="A column for homophily and baselines. Repeat it for each."),
    ] = None,
    household: Annotated[str | None, Option(help="The column of households in --nodes.")] = None,
    rule: Annotated[Literal["either", "both", "directed"], Option(help="What makes a tie.")] = "either",
    directed: Annotated[bool, Option("--directed", help="The files say who named whom.")] = False,
    directed_truth: Annotated[bool, Option("--directed-truth", help="So does the real network.")] = False,
    id: options.IdColumn = None,
    layout: options.Layout = None,
    source_column: options.SourceColumn = None,
    target_column: options.TargetColumn = None,
    sheet: options.Sheet = None,
    encoding: options.Encoding = None,
    decimal: options.Decimal = None,
    as_json: options.AsJson = False,
) -> None:
    """Score networks made elsewhere, with or without a real one. No model is called."""
    from simengine.analysis.compare import compare
    from simengine.cli.output import print_json
    from simengine.cli.progress import Terminal

    result = compare(
        files,
        truth=truth,
        nodes=nodes,
        attributes=attributes,
        household=household,
        rule=rule,
        directed=directed or None,
        directed_truth=directed_truth or None,
        observer=Terminal(),
        id=id,
        layout=layout,
        source_column=source_column,
        target_column=target_column,
        sheet=sheet,
        encoding=encoding,
        decimal=decimal,
    )
    if as_json:
        print_json(result)
    else:
        _print(result["groups"])


def _print(groups: list[dict[str, Any]]) -> None:
    from simengine.cli.output import print_table, say
    from simengine.cli.scores import structure_rows

    predictors = dict.fromkeys(one["predictor"] for one in groups[0]["scores"])
    for start in range(0, len(groups), 3):
        shown = groups[start : start + 3]
        columns = [(group["scores"], by) for group in shown for by in ("model", "random")]
        header = [name for group in shown for name in (f"{group['group']} ({group['networks']})", "random")]
        others = [by for by in predictors if by not in ("model", "random")]
        print_table(
            ["", *header, *others], structure_rows([*columns, *((groups[0]["scores"], by) for by in others)])
        )
        say()
    say("Means over each group's (number of) networks. Random ones have as many ties as those beside them.")
