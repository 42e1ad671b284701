"""Arrays on the device that compiled functions change in place."""

from collections.abc import Callable
from functools import partial
from typing import Any

import keras

from archscout.networks.backend.compiling import compile_step


class Store:
    """Holds a nest of arrays."""

    def __init__(self, arrays: Any) -> None:
        self._on_jax = keras.backend.backend() == "jax"
        if self._on_jax:
            self.assign(arrays)
        else:
            import tensorflow as tf

            self._arrays = keras.tree.map_structure(partial(tf.Variable, trainable=False), arrays)

    def reader(self, read: Callable[..., Any]) -> Callable[..., Any]:
        """Compile `read(arrays, *args) -> result` into a function of `args`."""
        if self._on_jax:
            compiled = compile_step(read)
            return lambda *args: compiled(self._arrays, *args)
        return compile_step(lambda *args: read(self._tensors(), *args))

    def writer(self, write: Callable[..., tuple[Any, Any]]) -> Callable[..., Any]:
        """The same for `write(arrays, *args) -> (new arrays, result)`. Nothing is copied."""
        if self._on_jax:
            import jax

            compiled = jax.jit(write, donate_argnums=0)

        def call(*args: Any) -> Any:
            if self._on_jax:
                self._arrays, result = compiled(self._arrays, *args)
            else:
                arrays, result = write(self._tensors(), *args)
                self.assign(arrays)
            return result

        return call if self._on_jax else compile_step(call)

    def assign(self, arrays: Any) -> None:
        if self._on_jax:
            self._arrays = keras.tree.map_structure(keras.ops.array, arrays)
        else:
            keras.tree.map_structure(lambda variable, value: variable.assign(value), self._arrays, arrays)

    def to_numpy(self) -> Any:
        return keras.tree.map_structure(keras.ops.convert_to_numpy, self._arrays)

    def _tensors(self) -> Any:
        return keras.tree.map_structure(lambda variable: variable.value(), self._arrays)
