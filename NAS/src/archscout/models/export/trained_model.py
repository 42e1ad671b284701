"""The trained model as Keras runs it, which LiteRT and .keras files are held to."""

from typing import Any

import keras
import numpy as np
from numpy.typing import NDArray

from archscout.models.delivery import graph_of
from archscout.models.parts import Parts


def trained_probabilities(parts: Parts, batch: NDArray[Any]) -> NDArray[np.float32]:
    with keras.device("cpu"):  # A GPU multiplies at lower precision.
        graph = graph_of(parts)
        outputs = graph(**{graph.input.name: keras.ops.convert_to_tensor(batch)}, **parts.tables)
    return keras.ops.convert_to_numpy(outputs["probabilities"])
