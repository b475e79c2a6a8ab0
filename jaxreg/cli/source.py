"""The argument and options that say which data a command works on."""

from dataclasses import asdict, dataclass
from typing import Annotated

from typer import Argument, Option

from jaxreg.errors import InputError
lazy import jaxreg
lazy from jaxreg.core.devices import disable_unused_gpu
lazy from jaxreg.data.checks import validate_degree
lazy from jaxreg.data.dataset import Dataset

FILE_HELP = "Delimited text, Excel, Parquet, Feather, JSON Lines, .npy, .npz or .mat; - for standard input."


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """How a file is written."""

    encoding: Annotated[
        str | None, Option(metavar="NAME", help="Such as cp1252, gbk or utf-16. Default: UTF-8.")
    ] = None
    header: Annotated[
        bool | None,
        Option("--header/--no-header", help="Whether the first row names the columns. Default: detected."),
    ] = None
    delimiter: Annotated[
        str | None, Option(metavar="SIGN", help="One sign, tab or space. Default: detected.")
    ] = None
    decimal: Annotated[str | None, Option(metavar=".|,", help="The decimal mark. Default: detected.")] = None
    names: Annotated[
        str | None, Option(metavar="A,B", help="Names for all the columns. Default: the header's.")
    ] = None
    missing: Annotated[
        str | None, Option(metavar="A,B", help="More marks for a missing value, such as -999.")
    ] = None
    date_format: Annotated[
        str | None, Option(metavar="FORMAT", help="Such as %d/%m/%Y. Default: detected.")
    ] = None
    sheet: Annotated[
        str | None, Option(metavar="NAME", help="Of a workbook. Default: the first with a table of numbers.")
    ] = None


@dataclass(frozen=True)
class Source(ReadOptions):
    file: Annotated[
        str | None, Argument(metavar="[FILE]", help=f"{FILE_HELP} Default: the bundled example.")
    ] = None
    target: Annotated[
        str | None,
        Option(metavar="COLUMN", help="A name, or a number from 1. Default: the last numeric column."),
    ] = None
    features: Annotated[
        str | None,
        Option(metavar="A,B", help="Names, or numbers from 1. Default: the other numbers and categories."),
    ] = None
    categorical: Annotated[
        str | None, Option(metavar="A,B", help="Columns to treat as categories, though they hold numbers.")
    ] = None
    sample_weight: Annotated[
        str | None, Option(metavar="COLUMN", help="The column that says how much each row counts.")
    ] = None
    degree: Annotated[int, Option(metavar="N", help="Add each numeric feature's powers up to N.")] = 1

    def load(self) -> Dataset:
        disable_unused_gpu()
        options = {name: value for name, value in asdict(self).items() if value is not None}
        if self.file is not None:
            return jaxreg.load(options.pop("file"), **options)
        degree = validate_degree(options.pop("degree"))
        if options:
            option = next(iter(options)).replace("_", "-")
            raise InputError(f"--{option} describes a FILE. Name one, or - for standard input.")
        return jaxreg.example().of_degree(degree)
