from typing import Annotated, Any

from typer import Option

from simengine.cli.options import AsJson, Overrides, StudyFile
from simengine.cli.reporting import Figures, ReportFile, check_report, write_report

Attributes = Annotated[list[str] | None, Option("--attribute", help="Rank this one. Repeat it for each.")]
Every = Annotated[bool, Option("--all", help="Rank every attribute in the data.")]


def command(
    study: StudyFile,
    attributes: Attributes = None,
    every: Every = False,
    overrides: Overrides = None,
    report: ReportFile = None,
    figures: Figures = None,
    as_json: AsJson = False,
) -> None:
    """Rank the attributes that drive the real ties in a study's data. No model is called."""
    from simengine.analysis.rank.verb import rank
    from simengine.cli.output import print_json
    from simengine.cli.progress import Terminal
    from simengine.study.spec import parse_overrides

    check_report(report, figures)
    changes = parse_overrides(overrides or [])
    result = rank(study, attributes=attributes, all_attributes=every, set=changes, observer=Terminal())
    if as_json:
        print_json(result)
    else:
        _print_ranking(result)
    if report:
        write_report(result, report, figures)


def _print_ranking(result: dict[str, Any]) -> None:
    from simengine.cli.output import print_table, say
    from simengine.text import plural

    if result["synthetic"]:
        say("Synthetic data: this ranking says nothing about real people.")
    say(f"{plural(result['worlds'], 'world')}, {result['pairs']:,} pairs, {result['ties']:,} ties.\n")
    keys = ["rank", "attribute", "odds_ratio", "low", "high", "alike_among_ties", "alike_among_pairs"]
    print_table(
        [key.replace("_", " ") for key in keys], [[row[key] for key in keys] for row in result["ranking"]]
    )
    say("\nAn odds ratio is what being alike does to the odds of a tie, with the other attributes held.")
    say(f"95% intervals cover {result['covers']}.")
    if result["methods"]:
        say(f"\nOn held-out {result['held_out']} ({result['folds']} folds), by balancing in training:")
        keys = ["method", "precision", "recall", "f1", "auc", "average_precision", "tuned_f1"]
        print_table(
            [key.replace("_", " ") for key in keys], [[row[key] for key in keys] for row in result["methods"]]
        )
        say("\nPrecision, recall and f1 are at probability 0.5. Tuned f1 takes its threshold from training.")
