"""Functions such as a user might search. Layers with weights have names, by which tests copy those weights."""

from keras import layers

from archscout import input_choice, layer_choice, skip_choice, value_choice


def for_texts(x, classes):
    width = value_choice("width", [8, 16])
    x = layers.Dense(width, name="stem")(x)
    candidates = {
        "conv": layers.Conv1D(width, 3, padding="same", name="conv"),  # It reads the padding.
        "gru": layers.GRU(width, return_sequences=True, name="gru"),  # It reads the mask.
    }
    x = skip_choice("skips", {"stem": x}, onto=layer_choice("op", candidates, x), merge=layers.add)
    x = layers.BatchNormalization(name="norm")(layers.GlobalAveragePooling1D()(x))
    return layers.Dense(classes, name="head")(layers.Dropout(0.1)(x))


def for_images(x, classes):
    """The depth decides which other choices there are, and the width and the last choice change shapes."""
    width = value_choice("width", [2, 4])
    states = [layers.Conv2D(width, 1, name="stem")(x)]
    for block in range(value_choice("depth", [1, 2])):
        candidates = {"conv": layers.Conv2D(width, 3, padding="same", name=f"conv_{block}"), "relu": layers.ReLU()}
        x = layer_choice(f"op_{block}", candidates, input_choice(f"input_{block}", states))
        states.append(skip_choice(f"skips_{block}", states, onto=x))
    x = layer_choice("pool", {"flat": layers.Flatten(), "mean": layers.GlobalAveragePooling2D()}, states[-1])
    return layers.Dense(classes, name="head")(x)


def in_plain_keras(space, genes, weights):
    """The architecture as a `keras.Model` of only the chosen layers, with the weights of `space.network(genes)`."""
    network, model = space.network(genes), space.fixed_network(genes)
    values = dict(zip(map(id, network.weights), weights, strict=True))
    for call in network.calls:
        if call.weights:
            model.get_layer(call.step.operation.name).set_weights([values[id(each)] for each in call.weights])
    return model
