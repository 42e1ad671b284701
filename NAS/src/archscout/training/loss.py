"""The training loss over a packed batch."""

from keras import ops

from archscout.data.text.packing import Batch
from archscout.networks.annotations import Tensor


def example_logits(logits: Tensor, batch: Batch) -> Tensor:
    """From the logits of windows, each example's at the place of its first window."""
    places = ops.reshape(batch.firsts, (-1,))
    sizes = ops.reshape(batch.sizes, (-1, 1))
    totals = ops.segment_sum(ops.reshape(logits, (-1, logits.shape[-1])) * sizes, places, places.shape[0])
    return ops.reshape(totals / ops.maximum(ops.segment_sum(sizes, places, places.shape[0]), 1.0), logits.shape)


def mean_cross_entropy(logits: Tensor, labels: Tensor, class_weights: Tensor = None, smoothing: float = 0.0) -> Tensor:
    """Over the places that have a label."""
    targets = ops.cast(ops.equal(labels[..., None], ops.arange(logits.shape[-1], dtype="int32")), "float32")
    weighted = targets if class_weights is None else targets * class_weights
    if smoothing:
        weighted = (1 - smoothing) * weighted + smoothing * ops.mean(weighted, -1, keepdims=True)
    return -ops.sum(weighted * ops.log_softmax(logits)) / ops.sum(targets)
