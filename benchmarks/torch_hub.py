"""The reference for image-train: a network from NNI's PyTorch hub with its architecture fixed, in eager PyTorch.

It is meant to be a fair opponent, so it times both memory layouts and reports the faster, with the fused optimiser.
"""

import argparse
import json
import logging
import time

import numpy as np
import torch
from nni.nas.hub.pytorch import NasBench101, NASNet
from nni.nas.space import model_context
from torch import Tensor, nn
from torch.nn import functional

LAYOUTS = {"channels first": torch.contiguous_format, "channels last": torch.channels_last}
UNTIMED_STEPS = 2

# Each node's inputs, and each inner node's operation.
INCEPTION_INPUTS = [0], [0], [0], [3], [0], [1, 2, 4, 5]
INCEPTION_OPERATIONS = "conv1x1-bn-relu", "conv3x3-bn-relu", "conv3x3-bn-relu", "conv3x3-bn-relu", "maxpool3x3"

# The hub numbers a cell's two inputs from the older one.
EARLIER, LAST = 0, 1
SEP3, SEP5, SEP7 = "sep_conv_3x3", "sep_conv_5x5", "sep_conv_7x7"
AVERAGE, MAXIMUM, IDENTITY = "avg_pool_3x3", "max_pool_3x3", "skip_connect"
NASNET_A = {
    "normal": [
        [(SEP5, LAST), (SEP3, EARLIER)],
        [(SEP5, EARLIER), (SEP3, EARLIER)],
        [(AVERAGE, LAST), (IDENTITY, EARLIER)],
        [(AVERAGE, EARLIER), (AVERAGE, EARLIER)],
        [(SEP3, LAST), (IDENTITY, LAST)],
    ],
    "reduce": [
        [(SEP5, LAST), (SEP7, EARLIER)],
        [(MAXIMUM, LAST), (SEP7, EARLIER)],
        [(AVERAGE, LAST), (SEP5, EARLIER)],
        [(IDENTITY, 3), (AVERAGE, 2)],
        [(SEP3, 2), (MAXIMUM, LAST)],
    ],
}


def inception(layers: int, width: int) -> nn.Module:
    choices = {
        "cell/num_nodes": len(INCEPTION_INPUTS) + 1,
        **{f"cell/input{node}": inputs for node, inputs in enumerate(INCEPTION_INPUTS, 1)},
        **{f"cell/op{node}": operation for node, operation in enumerate(INCEPTION_OPERATIONS, 1)},
    }
    with model_context(choices):
        return NasBench101(stem_out_channels=width, num_modules_per_stack=layers)


def nasnet_a(layers: int, width: int) -> nn.Module:
    choices = {}
    for cell, blocks in NASNET_A.items():
        for state, block in enumerate(blocks, 2):
            for side, (operation, source) in enumerate(block):
                choices |= {f"{cell}/op_{state}_{side}": operation, f"{cell}/input_{state}_{side}": [source]}
    with model_context(choices):
        return NASNet(width=width, num_cells=3 * layers + 2)


NETWORKS = {"nasbench": inception, "nasnet": nasnet_a}


def as_batches(images: Tensor, layout: torch.memory_format) -> list[Tensor]:
    return [batch.permute(0, 3, 1, 2).contiguous(memory_format=layout) for batch in images]


def momentum_sgd(network: nn.Module) -> torch.optim.Optimizer:
    return torch.optim.SGD(network.parameters(), lr=0.01, momentum=0.9, weight_decay=1e-4, fused=True)


def clip(network: nn.Module) -> None:
    nn.utils.clip_grad_norm_(network.parameters(), 5)


def images_per_second(network: nn.Module, images: Tensor, labels: Tensor, layout: torch.memory_format) -> float:
    """`images` and `labels` have a batch for each step."""
    network.to(memory_format=layout)
    batches, optimizer = as_batches(images, layout), momentum_sgd(network)
    for step, (batch, truth) in enumerate(zip(batches, labels, strict=True)):
        if step == UNTIMED_STEPS:
            started = time.perf_counter()
        optimizer.zero_grad()
        functional.cross_entropy(network(batch), truth).backward()
        clip(network)
        optimizer.step()
    return labels[UNTIMED_STEPS:].numel() / (time.perf_counter() - started)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("space", choices=NETWORKS)
    parser.add_argument("--work", required=True, help="standardised batches, from image_train.py")
    parser.add_argument("--layers", type=int, required=True)
    parser.add_argument("--width", type=int, required=True)
    parser.add_argument("--layout", choices=LAYOUTS, help="only this one")
    arguments = parser.parse_args()

    logging.disable(logging.INFO)  # NNI logs to standard output, where the result goes
    torch.set_flush_denormal(True)  # as TensorFlow does
    work = np.load(arguments.work)
    images, labels = torch.from_numpy(work["images"]), torch.from_numpy(work["labels"]).long()
    network = NETWORKS[arguments.space](arguments.layers, arguments.width).train()
    names = [arguments.layout] if arguments.layout else LAYOUTS
    rates = {name: images_per_second(network, images, labels, LAYOUTS[name]) for name in names}
    layout = max(rates, key=rates.get)
    # A Nasbench cell of the hub holds a projection for every node, but runs only those that read the cell's input.
    parameters = sum(weights.numel() for weights in network.parameters() if weights.grad is not None)
    print(json.dumps({"images_per_s": rates[layout], "layout": layout, "parameters": parameters}))


if __name__ == "__main__":
    main()
