"""A scan that is fast when compiled, and that exports."""

from collections.abc import Callable
from contextvars import ContextVar
from typing import Any

import keras

FOR_LITERT = ContextVar("for_litert", default=False)


def scan(step: Callable[..., Any], start: Any, sequences: list[Any], reverse: bool = False) -> Any:
    """The stacked outputs of `step(carried, items) -> (carried, output)`, where an output is shaped like `start`.

    Keras's own scan on TensorFlow does not convert to ONNX, and fails when the length is left open.
    """
    if keras.backend.backend() == "jax":
        return keras.ops.scan(step, start, sequences, reverse=reverse)[1]
    import tensorflow as tf

    length = tf.shape(sequences[0])[0]

    def index(done: Any) -> Any:
        return length - 1 - done if reverse else done

    def items(done: Any) -> list[Any]:
        return [tf.gather(sequence, index(tf.minimum(done, length - 1))) for sequence in sequences]

    if FOR_LITERT.get():  # It has no lists of tensors whose shape is open, so the outputs grow by concatenation.

        def growing(done: Any, carried: Any, outputs: Any) -> tuple[Any, ...]:
            carried, output = step(carried, items(done))
            return done + 1, carried, tf.concat([output[None], outputs] if reverse else [outputs, output[None]], 0)

        shapes = tf.TensorShape([]), start.shape, tf.TensorShape([None, *start.shape])
        outputs = tf.while_loop(lambda done, *_: done < length, growing, (0, start, start[None]), shapes)[-1]
        return outputs[:-1] if reverse else outputs[1:]

    # Items are fetched a step ahead. Fused into the step's arithmetic, the look-up stops XLA vectorising that.
    def body(done: Any, carried: Any, now: list[Any], outputs: Any) -> tuple[Any, ...]:
        carried, output = step(carried, now)
        return done + 1, carried, items(done + 1), outputs.write(index(done), output)

    empty = tf.TensorArray(start.dtype, length, element_shape=start.shape)
    return tf.while_loop(lambda done, *_: done < length, body, (0, start, items(0), empty))[-1].stack()
