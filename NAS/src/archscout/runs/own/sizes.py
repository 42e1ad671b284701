"""Estimates of the time and the room that a network of a user's function takes."""

from collections.abc import Sequence

from archscout.data.text.corpus import Corpus
from archscout.models.quantise import int8_table_bytes
from archscout.networks.own.network import Network, count_values
from archscout.runs.images.sizes import training_seconds
from archscout.runs.text.sizes import estimated_bytes

# For each of TensorFlow's operations in a forward pass, a whole step takes about this long, traced and eager.
_TRACED_SECONDS, _EAGER_SECONDS = 3e-5, 3e-4
_TRACING_SECONDS, _EXPORTING_SECONDS = 0.006, 0.008
_GRAPH_BYTES, _TEXT_FRAME_BYTES = 100, 3000
_MOST_NODES = 200  # of one layer in a graph: a loop's operations are there only once


def seconds_per_example(network: Network, batch_size: int, eager: bool = False) -> float:
    """To train on two cores."""
    operations = sum(network.work_of(call).operations for call in network.calls)
    activations = sum(call.activations for call in network.calls)
    calling = operations * (_EAGER_SECONDS if eager else _TRACED_SECONDS)
    return training_seconds(network.multiply_adds, activations, network.parameters, calling, batch_size)


def tracing_seconds(network: Network) -> float:
    return 0.2 + _TRACING_SECONDS * _nodes(network)


def exporting_seconds(network: Network) -> float:
    return _EXPORTING_SECONDS * _nodes(network)


def network_bytes(network: Network) -> int:
    """An upper estimate of what it adds to a model's folder, without a table of vectors."""
    return 4 * count_values(network.weights) + _GRAPH_BYTES * _nodes(network)


def text_bytes(networks: Sequence[Network], words: int, buckets: int | None, corpus: Corpus) -> int:
    """Of a model with these networks, each with its own table of vectors."""
    table = int8_table_bytes(words, corpus.vectors.shape[1])
    return estimated_bytes([], words, buckets, corpus) + sum(
        _TEXT_FRAME_BYTES + table + network_bytes(each) for each in networks
    )


def _nodes(network: Network) -> int:
    return sum(min(network.work_of(call).operations, _MOST_NODES) for call in network.calls)
