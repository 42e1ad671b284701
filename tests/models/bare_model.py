"""A text model folder that is made without TensorFlow: the sum of its tokens' logits."""

import json

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from archscout.data.readers import Columns
from archscout.data.text.words import WordRules
from archscout.models.folder import Member, TextDescription

LABELS = ("bad", "good")


def bare_graph():
    table = np.float32([[0, 0], [0, 0], [4, 0], [0, 4]])
    nodes = [
        helper.make_node("Constant", [], ["axis"], value_ints=[1]),
        helper.make_node("Gather", ["table", "ids"], ["rows"]),
        helper.make_node("ReduceSum", ["rows", "axis"], ["member_logits"]),
        helper.make_node("Flatten", ["member_logits"], ["logits"]),
        helper.make_node("Softmax", ["logits"], ["probabilities"]),
    ]
    inputs = [helper.make_tensor_value_info("ids", TensorProto.INT32, ["batch", "length"])]
    outputs = [
        helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in ("probabilities", "member_logits")
    ]
    graph = helper.make_graph(nodes, "bare", inputs, outputs, [numpy_helper.from_array(table, "table")])
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    helper.set_model_props(model, {"labels": json.dumps(LABELS)})
    return model


def write_bare_model(folder, replaced=()):
    """`replaced` holds the bytes of files to write in place of its own. Their checksums are right."""
    folder.mkdir(parents=True, exist_ok=True)
    WordRules().tokeniser(LABELS).save(folder / "tokenizer.json")
    for name, content in ({"model.onnx": bare_graph().SerializeToString()} | dict(replaced)).items():
        (folder / name).write_bytes(content)
    TextDescription(
        labels=LABELS,
        members=(Member(kind="ngrams", share=1, details={}),),
        temperature=1,
        max_length=10_000,
        columns=Columns(("text",), "label"),
        window={"length": 8, "stride": 8},
    ).write(folder)
    return folder
