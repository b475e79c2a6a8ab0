"""Options that several commands share."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from typer import Option
lazy import optax

from jaxreg.cli.values import held_out, numbers, parse_hyperparameters
from jaxreg.errors import InputError

OPTIMIZERS = (
    *("adam", "adamw", "adamax", "adabelief", "adadelta", "adagrad", "amsgrad", "nadam", "nadamw"),
    *("radam", "rmsprop", "yogi", "lion", "lamb", "lbfgs"),
)
LOSSES = {"huber": "huber_loss", "log-cosh": "log_cosh"}  # the names in optax

Device = Annotated[
    str | None, Option(metavar="cpu|gpu", help="Where to compute. Default: a GPU for large work.")
]
Json = Annotated[bool, Option("--json", help="Print one JSON object instead of tables.")]
Intercept = Annotated[bool, Option(help="--no-intercept goes through the origin.")]
Standardize = Annotated[bool, Option("--standardize", help="Descend on standardised features.")]
Start = Annotated[
    str | None, Option(metavar="B,W", help="Where to start, in the data's units. Default: zeros.")
]
Momentum = Annotated[float, Option(metavar="BETA", help="From 0 up to 1.")]
Steps = Annotated[str, Option(metavar="N", help="Updates per run; 1e9 works.")]
Rates = Annotated[
    str | None,
    Option(
        "--rates",
        "--learning-rate",
        "--alpha",
        metavar="A,B,C|LOW:HIGH:COUNT",
        help="A range is spaced by ratio. Default: around the critical rate.",
    ),
]
Plot = Annotated[Path | None, Option(metavar="FILE", help="Draw the result as PNG, SVG or PDF.")]
Predict = Annotated[
    list[str] | None,
    Option(metavar="A,B", help="Predict for one row, such as 1650,3. Repeat the option for more rows."),
]
Save = Annotated[Path | None, Option(metavar="FILE", help="Write the model as JSON.")]
Penalties = Annotated[
    str,
    Option(
        "--l2",
        metavar="A,B,C|LOW:HIGH:COUNT",
        help="λ, the ridge penalty. A range is spaced by ratio. --validation or --folds chooses one.",
    ),
]
Validation = Annotated[
    str | None, Option(metavar="FILE|SHARE", help="Held-out rows: a file like FILE, or a share such as 0.2.")
]
Folds = Annotated[int | None, Option(metavar="K", help="Cross-validate in K folds, drawn by --seed.")]
History = Annotated[bool, Option("--history", help="Put the history in the JSON.")]


@dataclass(frozen=True)
class Descent:
    """The options that `fit` and `sweep` share."""

    start: Start = None
    validation: Validation = None
    intercept: Intercept = True
    standardize: Standardize = False
    tolerance: Annotated[
        float, Option(help="Converged: predictions this near the optimum's, in y's spread.")
    ] = 1e-6
    method: Annotated[str, Option(metavar="auto|leap|rows", help="rows is the literal loop.")] = "auto"
    optimizer: Annotated[
        str | None, Option(metavar="NAME", help=f"In place of sgd: {', '.join(OPTIMIZERS)}.")
    ] = None
    hyperparameter: Annotated[
        list[str] | None,
        Option(
            metavar="NAME=VALUES",
            help="An optimizer's keyword, such as weight_decay=0,0.01 or b1=0.5:0.9:3. Repeatable.",
        ),
    ] = None
    loss: Annotated[
        str | None, Option(metavar="NAME", help=f"In place of the squared error: {', '.join(LOSSES)}.")
    ] = None
    dtype: Annotated[str, Option(metavar="float64|float32", help="Of steps taken one at a time.")] = "float64"
    device: Device = None

    def keywords(self) -> dict[str, Any]:
        if self.optimizer not in (None, "sgd", *OPTIMIZERS):
            raise InputError(
                f"--optimizer must be one of sgd, {', '.join(OPTIMIZERS)}; not {self.optimizer!r}."
            )
        if self.loss not in (None, *LOSSES):
            raise InputError(f"--loss must be one of {', '.join(LOSSES)}; not {self.loss!r}.")
        loss = None if self.loss is None else getattr(optax, LOSSES[self.loss])
        optimizer = getattr(optax, str(self.optimizer)) if self.optimizer in OPTIMIZERS else None
        return {name: value for name, value in vars(self).items() if name != "hyperparameter"} | {
            "hyperparameters": parse_hyperparameters(self.hyperparameter or []),
            "start": numbers(self.start, "--start"),
            "validation": held_out(self.validation),
            "optimizer": optimizer,
            "loss": loss,
        }
