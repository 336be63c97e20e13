"""`fewfit episodes`, and the options that the analyses share with it."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from fewfit.cli.shared import Device, Json, Seed, show

Data = Annotated[Path, typer.Argument(help="A benchmark, or a folder of classes.")]
Split = Annotated[str | None, typer.Option(help="train, val, test or all.")]
Benchmark = Annotated[
    str | None,
    typer.Option(
        help="omniglot-hard, omniglot-common, omniglot-runs, mini-imagenet, tiered-imagenet, cub, "
        "cifar-fs or folder. The default is the run's own, or what the data looks like."
    ),
]
Way = Annotated[list[str] | None, typer.Option(metavar="N,...", help="Classes in an episode.")]
Shot = Annotated[list[str] | None, typer.Option(metavar="K,...", help="Support images a class.")]
Query = Annotated[int | None, typer.Option(min=1, help="Queries a class; usually 15.")]
Count = Annotated[int | None, typer.Option("--episodes", min=2, help="Usually 10,000.")]
Heads = Annotated[
    list[str] | None,
    typer.Option(
        "--head",
        metavar="NAME,...",
        help="Inductive: prototype, euclidean, simpleshot, matching, ridge, logistic. "
        "Transductive: gscm, gscm-softmax, sot, sot-centred, soft-kmeans, bd-cspn, laplacianshot, "
        "tim, alpha-tim, pt-map. Meta-trained: own, protonet, maml, fomaml, anil, relationnet, "
        "deepbdc, frn. Yours: MODULE:CLASS.",
    ),
]
Format = Annotated[
    Literal["markdown", "csv", "latex"], typer.Option("--format", help="How to print the table.")
]


def register(app: typer.Typer) -> None:
    app.command()(episodes)


def given(**options: Any) -> dict[str, Any]:
    """The options that were set, with the repeated and comma-separated ones as flat lists."""
    found = {name: value for name, value in options.items() if value is not None}
    for name in found.keys() & {"heads", "way", "shot"}:
        words = list(dict.fromkeys(word.strip() for word in ",".join(found[name]).split(",")))
        try:
            found[name] = words if name == "heads" else [int(word) for word in words]
        except ValueError:
            raise typer.BadParameter(
                "give whole numbers, as in 1,5", param_hint=f"--{name}"
            ) from None
    return found


def episodes(
    encoder: Annotated[str, typer.Argument(help="A backbone's name, or a run's folder.")],
    data: Data,
    split: Split = "test",
    benchmark: Benchmark = None,
    way: Way = None,
    shot: Shot = None,
    query: Query = None,
    count: Count = None,
    heads: Heads = None,
    against: Annotated[
        list[str] | None,
        typer.Option(metavar="ENCODER", help="Score this encoder too, on the same episodes."),
    ] = None,
    dirichlet: Annotated[
        float | None, typer.Option(help="Unbalance the queries with this concentration; try 2.")
    ] = None,
    allow_seen: Annotated[
        bool, typer.Option("--allow-seen", help="Score, and mark, classes that a run trained on.")
    ] = False,
    style: Format = "markdown",
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Also write a .md, .csv or .tex file.")
    ] = None,
    seed: Seed = 0,
    device: Device = "auto",
    as_json: Json = False,
) -> None:
    """Score encoders and heads in few-shot episodes; 5-way and 1-shot by default."""
    from fewfit.analyses.output import check_table_output
    from fewfit.report.episode_tables import long_table
    from fewfit.report.tables import style_of

    settings = given(split=split, way=way, shot=shot, query=query, episodes=count, heads=heads)
    settings |= given(benchmark=benchmark, dirichlet=dirichlet, seed=seed, device=device)
    if output:
        check_table_output(output, data)

    from fewfit.workflows.episodes import episodes as run

    scores = run([encoder, *(against or ())], data, allow_seen=allow_seen, **settings)
    table = long_table(scores)
    if output:
        table.write(output, style_of(output))
    if as_json:
        show(True, scores.as_json(), "")
    else:
        table.write(None, style)
