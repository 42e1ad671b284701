"""ENAS's macro space (Pham et al. 2018): a chain of layers, each with any skips."""

from functools import partial

from archscout.networks.annotations import layer_choice, skip_choice
from archscout.networks.symbols import Symbol, scope
from archscout.networks.units import Relu
from archscout.spaces.images.building import (
    NORM,
    STACKS,
    add,
    concatenate,
    conv,
    factorized_reduction,
    pool,
    pooled_classifier,
    separable,
    stem,
)
from archscout.spaces.notations.macro import OPERATIONS
from archscout.spaces.settings import ImageSpaceSettings

_CONVOLUTIONS = {"conv3": (conv, 3), "sep3": (separable, 3), "conv5": (conv, 5), "sep5": (separable, 5)}


def network(images: Symbol, settings: ImageSpaceSettings, classes: int) -> Symbol:
    """The shareable form adds skips at one width. The full form concatenates them, and doubles it at reductions."""
    width, shareable = settings.width, settings.form == "shareable"
    reductions = {stack * settings.layers // STACKS for stack in range(1, STACKS)} - {0}
    outputs = {"stem": stem(images, width, settings, NORM)}
    for index in range(settings.layers):
        layer = f"layer_{index}"
        if index in reductions:
            width *= 1 if shareable else 2
            for name, output in outputs.items():
                with scope(f"before_{layer}.{name}"):
                    outputs[name] = factorized_reduction(output, width)
        *earlier, (_, last) = outputs.items()
        with scope(layer):
            x = layer_choice(f"{layer}/op", {name: partial(_operation, name) for name in OPERATIONS}, last)
            merge, then = (add, NORM) if shareable else (concatenate, partial(_projected, width))
            outputs[layer] = skip_choice(f"{layer}/skips", dict(earlier), onto=x, merge=merge, then=then)
    return pooled_classifier(outputs[layer], settings, classes)


def _operation(name: str, x: Symbol) -> Symbol:
    with scope(name):
        x = conv(x, x.channels)
        if name not in _CONVOLUTIONS:
            return pool(x, name)
        convolution, size = _CONVOLUTIONS[name]
        return convolution(x, x.channels, size)


def _projected(width: int, x: Symbol) -> Symbol:
    return conv(Relu()(x), width, norm=NORM)
