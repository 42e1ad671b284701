"""A Keras model with its choices marked. Search it with:

archscout search demo-images --space examples/own_model.py:build --time 2m
"""

from keras import KerasTensor, layers

from archscout import input_choice, layer_choice, skip_choice, value_choice


def build(x: KerasTensor, classes: int) -> KerasTensor:
    """`x` is a batch of standardised images. The result is their logits."""
    width = value_choice("width", [16, 32])
    stem = x = layers.Conv2D(width, 3, padding="same", activation="relu")(x)
    earlier = {}
    for block in range(value_choice("depth", [1, 2, 3])):
        earlier[f"before_{block}"] = x
        candidates = {
            "conv": layers.Conv2D(width, 3, padding="same"),
            "separable": layers.SeparableConv2D(width, 5, padding="same"),
            "pool": layers.MaxPooling2D(3, strides=1, padding="same"),
        }
        source = input_choice(f"input_{block}", {"previous": x, "stem": stem}) if block else x
        x = layers.BatchNormalization()(layer_choice(f"op_{block}", candidates, source))
        x = layers.ReLU()(skip_choice(f"skips_{block}", earlier, onto=x))
    x = layers.Flatten()(layers.MaxPooling2D(2)(x))
    return layers.Dense(classes)(layers.Dropout(0.2)(x))
