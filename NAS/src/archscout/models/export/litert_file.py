"""The whole model as a LiteRT file of built-in operations only, with the batch size and a text's length left open."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter
from ai_edge_litert.tools import flatbuffer_utils

from archscout.models.delivery import graph_of
from archscout.models.export.checking import Predictor
from archscout.models.export.litert_weights import shrink_weights
from archscout.models.parts import Parts, TextParts
from archscout.networks.backend import convert_to_litert

_OUTPUT = "probabilities"


def write_litert(parts: Parts, path: Path, int8: bool) -> None:
    # The converter knows no look-up in a float16 table.
    tables = {name: table.astype(np.float32) for name, table in parts.tables.items()}
    if isinstance(parts, TextParts) and parts.ngrams:
        parts = replace(parts, ngrams=replace(parts.ngrams, pairs=parts.ngrams.pairs.astype(np.float32)))
    graph = graph_of(parts)
    source = graph.input
    converted = convert_to_litert(
        lambda batch: graph(**{source.name: batch}, **tables)[_OUTPUT], source.open_shape, source.dtype
    )
    model = flatbuffer_utils.read_model_from_bytearray(bytearray(converted))
    flatbuffer_utils.strip_strings(model)  # The converter's names outweigh the weights of a narrow network.
    _declare_signature(model, source.name)
    shrink_weights(model, int8)
    path.write_bytes(flatbuffer_utils.convert_object_to_bytearray(model))


def open_litert(path: Path) -> Predictor:
    run = Interpreter(model_content=path.read_bytes()).get_signature_runner()
    (source,) = run.get_input_details()
    return lambda batch: run(**{source: batch})[_OUTPUT]


def _declare_signature(model: schema.ModelT, input_name: str) -> None:
    """With one, the interpreter takes the input by name, and resizes itself to each batch."""
    main = model.subgraphs[0]

    def named(name: str, tensor: int) -> list[schema.TensorMapT]:
        main.tensors[tensor].name = name
        return [schema.TensorMapT(name=name, tensorIndex=tensor)]

    inputs, outputs = named(input_name, main.inputs[0]), named(_OUTPUT, main.outputs[0])
    model.signatureDefs = [schema.SignatureDefT(inputs=inputs, outputs=outputs, signatureKey="serving_default")]
