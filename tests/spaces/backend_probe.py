"""The same work on whichever backend Keras has, which only a new process can change."""

import sys

import keras
import numpy as np

from archscout.networks.stack import Stack
from archscout.networks.tables import read_tables
from archscout.training.recipe import Recipe
from archscout.training.steps import TrainingStep
from archscout.training.trainer import StackTrainer
from text_networks import EVERY_OPERATION, scramble, small_space
from texts import one_batch, random_texts


def probe():
    rng = np.random.default_rng(0)
    batch, space = one_batch(random_texts(rng, 16), rng.integers(3, size=16)), small_space(texts_per_row=4)
    model = scramble(space.shared_network(EVERY_OPERATION))
    stack = Stack.find(space.graph)
    trainer, wiring = StackTrainer(stack, Recipe()), stack.wire(space.decisions, EVERY_OPERATION)
    trainer.hold(read_tables(stack))
    return {
        "backend": keras.backend.backend(),
        "predictions": np.asarray(model([batch.ids, batch.segments])),
        "losses": [result.loss for result in trainer.train(TrainingStep(batch, wiring, 0.01, [n]) for n in range(5))],
        "scoring logits": next(trainer.logits([wiring], [batch], batch)),
    }


if __name__ == "__main__":
    np.savez(sys.argv[1], **probe())
