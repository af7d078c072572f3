from pathlib import Path
from typing import Annotated, Literal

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
    from simengine.analysis.compare import compare, document
    from simengine.cli.output import print_json, show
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
        show(document(result), False)
