"""The commands that need no store."""

import argparse
import os
import sys
from typing import TYPE_CHECKING, Any

from liverfat.cli import shared
from liverfat.cli.shared import JSON_HELP, Arguments, Handler, declare, print_json, print_table
from liverfat.core.errors import InputError

if TYPE_CHECKING:
    from liverfat.reporting.findings import Findings
    from liverfat.scoring.model import Model
    from liverfat.sources.layout import Layout


def _names(text: str) -> list[str]:
    return [name.strip().lower().replace("-", "_") for name in text.split(",") if name.strip()]


def add_commands(subparsers: shared.Subparsers) -> None:
    def command(handler: Handler) -> argparse.ArgumentParser:
        parser = declare(subparsers, handler)
        if handler is train:
            parser.add_argument("kind", help="the kind of model: fli-plus, mars or qus")
        parser.add_argument(
            "cohort",
            metavar="COHORT",
            nargs="*" if handler is inspect else "+",
            help="a cohort file (.toml), or data files, folders, globs or s3:// URIs",
        )
        parser.add_argument("--profile", help="ukb, nhanes, flip, tidy or a path (default: detect)")
        parser.add_argument(
            "--set",
            action="append",
            default=[],
            metavar="KEY=VALUE",
            help="any setting of a cohort file, such as columns.triglycerides.unit=mg/dL",
        )
        parser.add_argument("--json", action="store_true", help=JSON_HELP)
        return parser

    scoring, training, evaluating = command(score), command(train), command(evaluate)
    summarising = command(summarise)
    for parser, metavar, meaning in (
        (scoring, "OUT", "a .parquet or .csv file, a folder for Parquet files, or - for stdout"),
        (training, "model.json", "the model; its evaluation goes in a folder beside it"),
        (evaluating, "DIR", "the folder for the tables and the report"),
        (summarising, "DIR", "the folder for the tables and the report"),
    ):
        parser.add_argument("-o", "--output", required=True, metavar=metavar, help=meaning)
    for parser in scoring, evaluating, summarising:
        parser.add_argument(
            "--model",
            action="append",
            default=[],
            metavar="M",
            help="a model file, or the bundled nhanes-cap or mars-taiwan; may be repeated",
        )
    scoring.add_argument("--scores", type=_names, metavar="a,b", help="default: all possible")
    training.add_argument("--features", metavar="a,b", help="variables, or a set such as model3")
    training.add_argument("--recipe", help="for fli-plus: tuned (default) or paper")
    training.add_argument("--seed", type=int)
    command(inspect).add_argument(
        "--fields", action="store_true", help="list the fields that a profile reads; needs no data"
    )
    parser = declare(subparsers, simulate)
    parser.add_argument("folder", metavar="DIR")
    parser.add_argument("--participants", type=int, required=True, metavar="N")
    parser.add_argument("--seed", type=int, default=0, metavar="S")
    parser.add_argument("--layout", choices=("ukb", "tidy"), default="ukb")


def _settings(args: Arguments) -> dict[str, Any]:
    """`--profile` and each `--set`, as they would stand in a cohort file."""
    import tomllib

    settings: dict[str, Any] = {"profile": args.profile} if args.profile else {}
    for each in args.set:
        key, equals, text = each.partition("=")
        *tables, name = (each.strip('"') for each in key.strip().split("."))
        table = settings
        for inner in tables:
            table = table.setdefault(inner, {})
            if not isinstance(table, dict):
                raise InputError(f"--set gives {inner} both a value and a table. Keep one.")
        if not equals:
            raise InputError(f"--set {each} has no value. Write it as KEY=VALUE.")
        try:
            table[name] = tomllib.loads(f"value = {text}")["value"]
        except tomllib.TOMLDecodeError:
            table[name] = text  # Plain words need no quotation marks.
    return settings


def score(args: Arguments) -> None:
    """Score a cohort once, with no store."""
    from liverfat import api
    from liverfat.scoring import to_files
    from liverfat.scoring.plan import make_plan
    from liverfat.sources.mapping.advice import suggested_columns

    if args.json and args.output == "-":
        raise InputError("--json and -o - both use standard output. Choose one.")
    layout = api.lay_out(args.cohort, _settings(args))
    models = api.load_models(args.model or layout.settings.models)
    plan = make_plan(layout, list(models.values()), args.scores)
    counts = to_files.score_to(args.output, layout, plan)
    for notice in plan.notices:
        print(notice, file=sys.stderr)
    if "fli" not in plan.indices and not args.scores and (near := suggested_columns(layout)):
        print(near, file=sys.stderr)
    if not models and not args.scores and plan.main == "fli":
        print("There is no FLI+, as that needs --model.", file=sys.stderr)
    who = "simulated participants" if layout.simulated else "participants"
    print(f"{counts.scored:,} of {counts.rows:,} {who} have {plan.main}.", file=sys.stderr)
    if args.json:
        print_json(
            {
                "output": args.output,
                "profile": layout.profile_name,
                "simulated": layout.simulated,
                "participants": counts.rows,
                "scored": counts.scored,
                "scores": [*plan.indices, *(model.score_name for model in plan.models)],
                "notices": [*layout.notices, *plan.notices],
            }
        )


def _publish(
    findings: "Findings",
    folder: str,
    title: str,
    layout: "Layout",
    models: dict[str, "Model"],
    as_json: bool,
) -> None:
    from liverfat import storage
    from liverfat.reporting import export

    provenance = {"Profile": layout.profile_name, "Input files": str(len(layout.files))}
    provenance |= {f"Model {name} (SHA-256)": each.digest() for name, each in models.items()}
    url = storage.absolute(folder)
    export.write(findings, url, title=title, simulated=layout.simulated, provenance=provenance)
    print(export.to_json(findings).decode() if as_json else export.markdown(findings))
    print(f"Report: {url}/report.html", file=sys.stderr)


def train(args: Arguments) -> None:
    """Fit and cross-validate a model, and write it with its evaluation."""
    from liverfat import api
    from liverfat.models import file

    if not args.output.lower().endswith(".json"):
        raise InputError(f"A model is a JSON file. Give -o a name such as {args.kind}.json.")
    features = args.features and [name.strip() for name in args.features.split(",") if name.strip()]
    options = {"features": features, "recipe": args.recipe, "seed": args.seed}
    settings = _settings(args) | {key: each for key, each in options.items() if each is not None}
    layout = api.lay_out_training(args.kind, args.cohort, settings)
    trained = api.train_on(args.kind, layout)
    file.save(trained.model, args.output)
    print(f"Model: {args.output}", file=sys.stderr)
    folder = f"{args.output[: -len('.json')]}-evaluation"
    title = f"{trained.model.title}: training"
    _publish(trained.findings, folder, title, layout, {args.kind: trained.model}, args.json)


def evaluate(args: Arguments) -> None:
    """Judge every score against the cohort's reference measure."""
    from liverfat import api

    layout = api.lay_out(args.cohort, _settings(args))
    models = api.load_models(args.model or layout.settings.models)
    findings = api.evaluate_on(layout, models)
    _publish(findings, args.output, "Evaluation of liver fat scores", layout, models, args.json)


def summarise(args: Arguments) -> None:
    """Write a cohort's summaries and report, with no store."""
    from liverfat import api
    from liverfat.pipeline import summarise as pipeline

    if os.path.isfile(args.output):
        raise InputError(
            f"{args.output} is a file. Give -o a folder for the tables and the report."
        )
    layout = api.lay_out(args.cohort, _settings(args))
    given = api.load_models(args.model or layout.settings.models)
    findings, used = pipeline.summarise(layout, given)
    models = {model.kind(): model for model in used}
    _publish(findings, args.output, "Liver fat", layout, models, args.json)


def inspect(args: Arguments) -> None:
    """Show which column became which variable, and what can be scored."""
    from liverfat import config
    from liverfat.analysis import inspection
    from liverfat.sources.layout import survey

    settings = config.override(config.load(args.cohort), _settings(args))
    if args.fields:
        fields = inspection.field_list(settings)
        if args.json:
            print_json(fields)
            return
        rows = [(f["field"], ", ".join(map(str, f["visits"])), f["title"]) for f in fields]
        print_table([("field", "visit", "title"), *rows])
        return
    if not args.cohort:
        raise InputError("Name a cohort, or use --fields with --profile to list what to extract.")
    layout = survey(settings, strict=False)
    for notice in (f"Reading with the {layout.profile_name} profile.", *layout.notices):
        print(notice, file=sys.stderr)
    found = inspection.inspect(layout)
    if args.json:
        print_json(found)
    else:
        _print_inspection(found)
    if found["problems"]:
        raise layout.refusal(*found["problems"])
    if found["suggested_columns"] and not args.json:
        print(f"\n{found['suggested_columns']}")


def _print_inspection(found: dict[str, Any]) -> None:
    def few(names: list[object]) -> str:
        first_two = ", ".join(map(str, names[:2]))
        return f"{first_two} and {len(names) - 2} more" if len(names) > 2 else first_two

    print(f"Profile {found['profile']}: {found['participants']:,} participants\n")
    rows = [
        (
            each["variable"],
            few(each["columns"]),
            few(each["files"]),
            few(each["units"]),
            few(each["visits"]),
            f"{each['missing']:.1%}",
            f"{each['implausible']:.1%}",
            "" if each["median"] is None else f"{each['median']:g} {each['median_unit']}",
        )
        for each in found["variables"]
    ]
    header = ("variable", "column", "file", "unit", "visit", "missing", "implausible", "median")
    print_table([header, *rows])
    print(f"\nCan be scored: {', '.join(found['scores']) or 'nothing'}")
    for name, gaps in found["lacking"].items():
        print(f"{name} lacks {', '.join(gaps)}")
    lacks, absent = found["fli_plus"]["training_lacks"], found["fli_plus"]["inputs_absent"]
    if lacks:
        print(f"Training FLI+ lacks {', '.join(lacks)}")
    else:
        print("FLI+ can be trained" + (f", without {', '.join(absent)}" if absent else ""))


def simulate(args: Arguments) -> None:
    """Write a synthetic biobank."""
    from liverfat import execution, storage
    from liverfat.core.settings import Cluster
    from liverfat.simulate import write

    with execution.runner(Cluster()) as run:
        write(args.folder, args.participants, args.seed, args.layout, run)
    print(storage.absolute(args.folder))
