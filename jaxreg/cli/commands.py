"""The commands that work on a data set."""

from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Exit, Option

import jaxreg
from jaxreg import limits
from jaxreg.cli.files import (
    FIGURES,
    check_csv,
    check_outputs,
    check_suffix,
    write,
    write_grid,
    write_plot,
    write_runs,
)
from jaxreg.cli.options import (
    Descent,
    Device,
    Folds,
    History,
    Intercept,
    Json,
    Momentum,
    Penalties,
    Plot,
    Predict,
    Rates,
    Save,
    Standardize,
    Start,
    Steps,
    Validation,
)
from jaxreg.cli.output import notice, show
from jaxreg.cli.source import Source
from jaxreg.cli.typed_rows import predicted, typed_rows
from jaxreg.cli.values import cross_axes, held_out, numbers, parse_seeds, series, step_count, whole_numbers
from jaxreg.errors import InputError
from jaxreg.writing import check_replaceable
lazy from jaxreg.arrays import validate_integer
lazy from jaxreg.regression.grid import evaluate_point
lazy from jaxreg.regression.step_table import make_step_table

Axis = Annotated[
    str | None, Option(metavar="LOW:HIGH:COUNT", help="Evenly spaced. Default: frames the bowl.")
]


def report(
    source: Source,
    rates: Rates = None,
    steps: Steps = "1000",
    start: Start = None,
    momentum: Momentum = 0.0,
    intercept: Intercept = True,
    standardize: Standardize = False,
    output: Annotated[Path | None, Option(metavar="FILE.html", help="Write an interactive page.")] = None,
    plot: Plot = None,
    device: Device = None,
    as_json: Json = False,
) -> None:
    """Check the formulas, sweep the rates, fit, and compare with the optimum."""
    check_outputs(source.file, plot, output)
    check_suffix(output, "--output", (".html", ".htm"))
    swept, total = series(rates, "--rates", limits.MAX_RUNS, log_scale=True), step_count(steps)
    result = jaxreg.report(
        source.load(),
        swept,
        total,
        start=numbers(start, "--start"),
        momentum=momentum,
        intercept=intercept,
        standardize=standardize,
        device=device,
    )
    write(output, "page", result.save)
    write_plot(result, plot)
    show(result, as_json=as_json)
    if not result.verification.ok:
        raise Exit(1)


def cost(
    source: Source,
    w: Annotated[str | None, Option("--w", metavar="W,W", help="The weight of each feature.")] = None,
    b: Annotated[str | None, Option("--b", metavar="B", help="The intercept, with --w. Default: 0.")] = None,
    theta: Annotated[
        str | None, Option(metavar="B,W", help="Or all at once: the intercept, then the weights.")
    ] = None,
    intercept: Intercept = True,
    device: Device = None,
    as_json: Json = False,
) -> None:
    """The cost and its partials at a chosen w and b."""
    if (theta is None) == (w is None) or (theta is not None and b is not None):
        raise InputError("Give either --w and --b, as in --w 200 --b 100, or else --theta 100,200.")
    if b is not None and not intercept:
        raise InputError("--no-intercept fixes b at 0. Leave out either it or --b.")
    values, weights, intercepts = numbers(theta, "--theta"), numbers(w, "--w"), numbers(b, "--b") or [0.0]
    if len(intercepts) > 1:
        raise InputError(f"--b needs one number, not {b!r}.")
    data = source.load()
    if weights is not None:
        if len(weights) != len(data.features):
            raise InputError(
                f"--w needs one number for each of: {', '.join(data.features)}. It has {len(weights)}."
            )
        values = intercepts + weights if intercept else weights
    show(data, evaluate_point(data, values, intercept, device), as_json=as_json)


def solve(
    source: Source,
    l2: Penalties = "0",
    standardize: Annotated[bool, Option("--standardize", help="Penalise the standardised weights.")] = False,
    validation: Validation = None,
    folds: Folds = None,
    seed: Annotated[int, Option(help="Of the held-out share or the folds.")] = 0,
    intercept: Intercept = True,
    predict: Predict = None,
    save: Save = None,
    plot: Plot = None,
    device: Device = None,
    as_json: Json = False,
) -> None:
    """The exact optimum, with its standard errors."""
    check_outputs(source.file, plot, save, validation=validation)
    check_replaceable(save, "model")
    tried, data = series(l2, "--l2", limits.MAX_L2_VALUES, log_scale=True), source.load()
    rows = typed_rows(predict, data)
    model = jaxreg.solve(
        data,
        intercept,
        l2=tried,
        standardize=standardize,
        validation=held_out(validation),
        folds=folds,
        seed=seed,
        device=device,
    )
    predictions = predicted(model, rows)
    write(save, "model", model.save)
    write_plot(model, plot)
    show(data, model, *predictions, as_json=as_json)


def fit(
    source: Source,
    descent: Descent,
    learning_rate: Annotated[
        float | None,
        Option("--learning-rate", "--alpha", metavar="A", help="α. Default: standardise and pick one."),
    ] = None,
    steps: Annotated[str | None, Option(metavar="N", help="1e9 works. Default: until converged.")] = None,
    momentum: Momentum = 0.0,
    l2: Annotated[float, Option("--l2", metavar="LAMBDA", help="The ridge penalty.")] = 0.0,
    batch_size: Annotated[int | None, Option(metavar="N", help="Rows per step. Default: all.")] = None,
    seed: Annotated[int, Option(help="Of the mini-batches' shuffling, and the held-out share.")] = 0,
    every: Annotated[
        str | None, Option(metavar="N", help="Print the cost, partials and parameters every N steps.")
    ] = None,
    predict: Predict = None,
    save: Save = None,
    plot: Annotated[
        Path | None, Option(metavar="FILE", help="Draw the run as PNG, SVG or PDF, or animate it as a GIF.")
    ] = None,
    history: History = False,
    as_json: Json = False,
) -> None:
    """One run of gradient descent. Exits with 1 if it diverges."""
    check_outputs(source.file, plot, save, validation=descent.validation, figures=(*FIGURES, ".gif"))
    check_replaceable(save, "model")
    total, keywords = None if steps is None else step_count(steps), descent.keywords()
    interval = None if every is None else validate_integer(step_count(every, "--every"), "--every", 1)
    data, failure = source.load(), None
    rows = typed_rows(predict, data)
    try:
        result = jaxreg.fit(
            data, learning_rate, total, momentum=momentum, l2=l2, batch_size=batch_size, seed=seed, **keywords
        )
    except jaxreg.DivergenceError as error:
        result, failure = error.fit, error
    table = [] if interval is None else [make_step_table(result, interval)]
    predictions = [] if failure else predicted(result, rows)
    write(None if failure else save, "model", result.save)
    write_plot(result, plot)
    extra = {"history": result.history} if history and as_json else {}
    show(data, *table, result, *predictions, as_json=as_json, **extra)
    if failure is not None:
        notice(f"{failure}{'' if save is None else ' The model was not saved.'}")
        raise Exit(1)


def sweep(
    source: Source,
    descent: Descent,
    rates: Rates = None,
    steps: Steps = "1000",
    momentum: Annotated[
        str, Option(metavar="A,B,C|LOW:HIGH:COUNT", help="Each is run with every rate.")
    ] = "0",
    l2: Penalties = "0",
    folds: Folds = None,
    batch_size: Annotated[
        str | None, Option(metavar="A,B,C", help="Rows per step; each is run with every rate. Default: all.")
    ] = None,
    seed: Annotated[
        str, Option(metavar="A,B,C|LOW:HIGH", help="Of the mini-batches' shuffling. Several are averaged.")
    ] = "0",
    product: Annotated[
        bool, Option("--product", help="Order the axes as product=True does: the rates first.")
    ] = False,
    output: Annotated[Path | None, Option(metavar="FILE.csv", help="Write one line per run.")] = None,
    save: Annotated[Path | None, Option(metavar="FILE", help="Write the best run's model as JSON.")] = None,
    plot: Plot = None,
    history: History = False,
    as_json: Json = False,
) -> None:
    """Many learning rates at once, and what each needs."""
    check_outputs(source.file, plot, output, save, validation=descent.validation)
    check_csv(output)
    check_replaceable(save, "model")
    check_replaceable(output, "runs")
    swept, total = series(rates, "--rates", limits.MAX_RUNS, log_scale=True), step_count(steps)
    keywords = descent.keywords()
    axes = [
        parse_seeds(seed),
        *keywords["hyperparameters"].values(),
        whole_numbers(batch_size, "--batch-size"),
        series(l2, "--l2", limits.MAX_L2_VALUES, log_scale=True),
        series(momentum, "--momentum", limits.MAX_RUNS),
    ]
    keywords["seed"], *values, keywords["batch_size"], keywords["l2"], keywords["momentum"] = cross_axes(
        *axes
    )
    keywords["hyperparameters"] = dict(zip(keywords["hyperparameters"], values, strict=True))
    data = source.load()
    result = jaxreg.sweep(data, swept, total, folds=folds, product=product, **keywords)
    write(output, "runs", partial(write_runs, result))
    if save is not None and result.best_model is not None:
        write(save, "best run's model", result.best_model.save)
    write_plot(result, plot)
    show(data, result, as_json=as_json, **({"history": result.history} if history and as_json else {}))
    if save is not None and result.best_model is None:
        notice("Every run diverged or stalled, so no model was saved.")
        raise Exit(1)


def grid(
    source: Source,
    w: Axis = None,
    b: Axis = None,
    along: Annotated[str | None, Option(metavar="W,B", help="The parameters that w and b stand for.")] = None,
    intercept: Intercept = True,
    standardize: Annotated[bool, Option("--standardize", help="Use standardised features.")] = False,
    output: Annotated[Path | None, Option(metavar="FILE.npz", help="Write w, b and cost for NumPy.")] = None,
    plot: Plot = None,
    device: Device = None,
    as_json: Json = False,
) -> None:
    """The cost over a grid of w and b."""
    check_outputs(source.file, plot, output)
    check_suffix(output, "--output", (".npz",))
    check_replaceable(output, "grid")
    axes = series(w, "--w", limits.MAX_GRID_SIDE), series(b, "--b", limits.MAX_GRID_SIDE)
    data = source.load()
    names = (
        None if along is None else [along] if along in data.features else [*map(str.strip, along.split(","))]
    )
    result = jaxreg.cost_grid(
        data, *axes, along=names, intercept=intercept, standardize=standardize, device=device
    )
    write(output, "grid", partial(write_grid, result))
    write_plot(result, plot)
    show(data, result, as_json=as_json)
