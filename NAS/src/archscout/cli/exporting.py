"""The command that exports a trained model."""

import json
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter
from rich.filesize import decimal

import archscout
from archscout.cli.options import AsJson


def export(
    model: Path,
    /,
    *,
    format: Literal["onnx", "litert", "keras"],
    out: Path,
    int8: Annotated[bool, Parameter(name="--int8")] = False,
    as_json: AsJson = False,
) -> None:
    """Export a trained model, to use it without archscout.

    Parameters
    ----------
    model
        A run folder. For onnx, a model folder is enough.
    format
        onnx for ONNX Runtime, litert for the LiteRT interpreter, or keras for a .keras file.
    out
        A new folder, for the model with its labels and its tokeniser or image preprocessing.
    int8
        Store kernels and word tables as int8, in onnx or litert.
    """
    result = archscout.export(model, format=format, out=out, int8=int8)
    if as_json:
        print(json.dumps(result))
        return
    print(f"Wrote {result['file']} with {result['weights']} weights to {result['out']} ({decimal(result['bytes'])}).")
    print(
        f"On made-up inputs, its probabilities differ from the model's by {result['difference']:.2g}. "
        f"The limit is {result['tolerance']:g}."
    )
