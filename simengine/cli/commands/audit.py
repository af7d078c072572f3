from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from simengine.cli import options
from simengine.cli.reporting import Figures, ReportFile, check_report, write_report


def command(
    networks: Annotated[
        list[Path],
        Argument(
            metavar="NETWORK...",
            help="A Facebook100 .mat file, the Karnataka archive, any network file, a study or a log.",
        ),
    ],
    group: Annotated[str | None, Option(help="The node attribute to compare by. Default: gender.")] = None,
    between: Annotated[
        tuple[str, str] | None, Option(metavar="A B", help="Compare two groups alone.")
    ] = None,
    unspecified: Annotated[list[str] | None, Option(help='A value that means "not given".')] = None,
    nodes: Annotated[Path | None, Option(help="The table of people, for a file that has only ties.")] = None,
    id: options.IdColumn = None,
    layout: options.Layout = None,
    source_column: options.SourceColumn = None,
    target_column: options.TargetColumn = None,
    sheet: options.Sheet = None,
    encoding: options.Encoding = None,
    decimal: options.Decimal = None,
    world: Annotated[list[str] | None, Option(help="Only this world of an archive, study or log.")] = None,
    run: Annotated[list[str] | None, Option(help="Only this run of a log: a run_id, or its start.")] = None,
    splits: Annotated[int | None, Option(help="Splits for link prediction, or 0. Default: 10.")] = None,
    held_out: Annotated[float | None, Option(help="The share of ties to hold out. Default: 0.25.")] = None,
    k: Annotated[list[int] | None, Option("--k", "-k", help="A list length. Default: 5, 10 and 20.")] = None,
    permutations: Annotated[int | None, Option(help="Shuffles of the labels. Default: 4999.")] = None,
    sources: Annotated[
        int | None, Option(help="Sources for betweenness. Default: all, or 2000 above 20,000 nodes.")
    ] = None,
    seed: Annotated[int | None, Option(help="Default: that of the study or log, or 0.")] = None,
    values: Annotated[Path | None, Option(help="Write each node's measures to this new CSV file.")] = None,
    trust: options.Trust = False,
    report: ReportFile = None,
    figures: Figures = None,
    full: options.Full = False,
    as_json: options.AsJson = False,
) -> None:
    """Measure gaps between groups in centrality and in link prediction."""
    from simengine.analysis.audit import audit
    from simengine.cli.output import print_json, show
    from simengine.cli.progress import Terminal
    from simengine.errors import DataError

    if values and (values.exists() or not values.parent.is_dir()):
        raise DataError(f"Cannot write {values}: it exists already, or its folder does not. Name a new file.")
    check_report(report, figures)
    result = audit(
        *networks,
        group=group,
        between=between,
        unspecified=unspecified or None,
        nodes=nodes,
        id=id,
        layout=layout,
        source_column=source_column,
        target_column=target_column,
        sheet=sheet,
        encoding=encoding,
        decimal=decimal,
        worlds=world or (),
        runs=run or (),
        splits=splits,
        held_out=held_out,
        k=k or None,
        permutations=permutations,
        sources=sources,
        seed=seed,
        trust=trust,
        observer=Terminal(),
    )
    if as_json:
        print_json(result.to_json())
    else:
        show(result.document(), full)
    if values:
        from simengine.spreadsheet import write_csv

        try:
            write_csv(values, result.node_values())
        except OSError as error:
            raise DataError(f"Cannot write {values}: {error.strerror}. Name another file.") from None
    if report:
        write_report(result, report, figures)
