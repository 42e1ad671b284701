"""The delivered ONNX file as an export. None of this needs TensorFlow."""

import shutil
from pathlib import Path

import onnx

from archscout.models.export.checking import Predictor
from archscout.models.quantise import with_int8_weights
from archscout.models.runtime import open_session


def copy_onnx(delivered: Path, path: Path, to_int8: bool) -> None:
    if to_int8:
        path.write_bytes(with_int8_weights(onnx.load_from_string(delivered.read_bytes())).SerializeToString())
    else:
        shutil.copyfile(delivered, path)


def open_onnx(path: Path) -> Predictor:
    session = open_session(path)
    return lambda batch: session.run(["probabilities"], {session.get_inputs()[0].name: batch})[0]
