"""Small images whose class is plain to see, and benches that train on them."""

import numpy as np

from archscout.data.images.augmentation import Augmentation
from archscout.data.images.image_set import ImageSet, Pictures
from archscout.data.images.preprocessing import Preprocessing, Standardisation
from archscout.evaluators.image_bench import ImageBench
from archscout.spaces.settings import ImageSpaceSettings
from archscout.training.recipe import Recipe

SIDE = 8


def tinted(count, seed=0, side=SIDE):
    """Noise in which the label's channel is brighter."""
    rng = np.random.default_rng(seed)
    labels = rng.permutation(count).astype(np.int32) % 3
    return (rng.integers(170, size=(count, side, side, 3)) + 80 * np.eye(3)[labels, None, None]).astype(
        np.uint8
    ), labels


def small_bench(space, form="shareable", network=(), side=SIDE, augmentation=None, on_device=False, **recipe):
    pixels, labels = tinted(160, side=side)
    train, validation = (Pictures(pixels, rows, labels[rows]) for rows in np.split(np.arange(160), [128]))
    standardisation = Standardisation((110.0,) * 3, (60.0,) * 3)
    images = ImageSet(train, validation, train, tuple("rgb"), Preprocessing(side, side, 3), standardisation, [])
    sizes = {"layers": 4 if space == "macro" else 1, "width": 8, "form": form, **dict(network)}
    recipe = Recipe(**{"batch_size": 16, "optimizer": "muon", "max_rate": 0.05, "lanes": 1, **recipe})
    return ImageBench(
        images, space, ImageSpaceSettings(**sizes), recipe, augmentation or Augmentation(), None, on_device
    )


def drawn(bench, count, seed=0):
    return bench.space.decisions.uniform(count, np.random.default_rng(seed))


def shared_and_fixed_logits(bench, genes):
    """The fixed network gets a copy of the shared weights."""
    program, rows = bench.wire(genes), np.arange(7)
    (shared,) = bench.shared_logits([program], rows, seed=0)

    moments = bench.trainer.moments(program, bench._sample(bench.prepared.train, bench.SHARED_SAMPLE, 0))
    weights, fixed = bench.trainer.named_weights(program) | moments, bench.space.fixed_network(genes)
    for layer in fixed.layers:
        layer.set_weights([weights[f"{layer.name}/{weight.name}"] for weight in layer.weights])
    images = bench.prepared.standardisation(bench.prepared.validation.take(rows).astype(np.float32))
    return shared, fixed(images).numpy()
