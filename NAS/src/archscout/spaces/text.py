"""The multi-path text space of ENAS-NLP and TextNAS."""

from collections.abc import Callable
from functools import cache, partial

import keras

from archscout.networks.annotations import Tensor, input_choice, layer_choice, skip_choice
from archscout.networks.blocks import Block
from archscout.networks.graph import Declaration
from archscout.spaces.gru import BidirectionalGru
from archscout.spaces.settings import OPERATIONS, TextSpaceSettings
from archscout.spaces.space import Space
from archscout.spaces.text_ops import (
    AveragePool,
    Convolution,
    Dropout,
    MaxPool,
    MultiPathHead,
    Normalise,
    SelfAttention,
)
from general_controller.decisions import DecisionSpace


def text_space(
    settings: TextSpaceSettings, *, classes: int = 5, table: tuple[int, int] = (2, 300), texts_per_row: int = 1
) -> Space:
    """`table` is the shape of the embedding table.

    The networks take `ids` and `segments`, both (rows, length), and give logits of shape (rows, texts per row,
    classes). A padded batch has one text in each row, so its segments are 1 at tokens and 0 at padding.
    """
    return Space(text_declaration(settings, classes, table, texts_per_row))


@cache
def text_decisions(layers: int, window: int) -> DecisionSpace:
    """These depend on no other setting, so the narrowest network serves to record them."""
    return text_space(TextSpaceSettings(layers=layers, window=window, width=4), table=(2, 4)).decisions


def text_declaration(
    settings: TextSpaceSettings, classes: int, table: tuple[int, int], texts_per_row: int = 1, *, folded: bool = False
) -> Declaration:
    """A `folded` network has no stem: its table holds, at half precision, what a trained stem makes of each word."""

    def declare() -> tuple[list[Tensor], Tensor]:
        ids = keras.Input((None,), dtype="int32", name="ids")
        segments = keras.Input((None,), dtype="int32", name="segments")
        if folded:
            stem = keras.ops.cast(
                keras.layers.Embedding(*table, "zeros", dtype="float16", name="words")(ids), "float32"
            )
        else:
            vectors = Dropout(settings.embedding_dropout)(keras.layers.Embedding(*table)(ids), segments)
            stem = Convolution(1, settings.width, dropout=settings.conv_dropout)(vectors, segments)
        outputs: dict[str, Tensor] = {}
        for index in range(settings.layers):
            layer = f"layer_{index}"
            nearest = dict(list(reversed(outputs.items()))[: settings.window]) or {"stem": stem}
            x = input_choice(f"{layer}/input", nearest)
            x = layer_choice(f"{layer}/op", operations(settings, layer), x, segments)
            join = partial(Normalise(name=f"{layer}_join"), segments=segments)
            outputs[layer] = skip_choice(f"{layer}/skips", outputs, onto=x, then=join)
        head = MultiPathHead(classes, texts_per_row, dropout=settings.head_dropout, name="head")
        return [ids, segments], head(list(outputs.values()), segments)

    return declare


def operations(settings: TextSpaceSettings, layer: str = "layer") -> dict[str, Block]:
    kinds: tuple[Callable[..., Block], ...] = (
        *(partial(Convolution, span, settings.width, dropout=settings.conv_dropout) for span in (1, 3, 5, 7)),
        AveragePool,
        MaxPool,
        partial(BidirectionalGru, settings.gru_memory, dropout=settings.gru_dropout),
        partial(SelfAttention, settings.attention_dropout),
    )
    return {name: kind(name=f"{layer}_{name}") for name, kind in zip(OPERATIONS, kinds, strict=True)}
