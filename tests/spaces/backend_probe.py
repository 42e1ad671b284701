"""The same work on whichever backend Keras has, which only a new process can change."""

import keras
import numpy as np

from archscout.networks import units
from archscout.networks.backend import to_tensor
from archscout.networks.interpreter import Lesson, WholeProgram, draw_masks
from archscout.networks.program import Program
from archscout.networks.stack import Stack
from archscout.networks.symbols import Symbol, scope
from archscout.networks.tables import read_tables
from archscout.training.recipe import Recipe
from archscout.training.steps import TrainingStep
from archscout.training.trainer import StackTrainer
from text_networks import EVERY_OPERATION, scramble, small_space
from texts import one_batch, random_texts


def probe():
    return {"backend": keras.backend.backend(), **_of_texts(), **_of_images()}


def with_every_unit():
    with scope("test"):
        images = Symbol((7, 10, 3))
        x = units.Norm(relu=True)(units.Conv(4, (3, 3))(images))
        x = units.Add()(units.Depthwise(5)(x), units.Conv(4, (3, 3), dilation=2)(x), units.Pool("max")(x))
        x = units.Concatenate()(units.Relu()(x), units.LeadingChannels(2)(units.Shift()(x)))
        x = units.Pool("average", 3, 2)(units.Drop(0.3, path=True)(units.Conv(6)(x)))
        x = units.Norm()(units.Conv(5, (9, 4), (2, 1))(units.Depthwise(3, 2)(x)))
        hidden = units.Drop(0.2)(units.Dense(6, relu=True)(units.Flatten()(x)))
        heads = units.Dense(3)(hidden), units.Dense(3)(units.GlobalAverage()(x))
        return Program.ending_in(images, units.WithAuxiliary(0.4)(*heads))


def _of_texts():
    rng = np.random.default_rng(0)
    batch, space = one_batch(random_texts(rng, 16), rng.integers(3, size=16)), small_space(texts_per_row=4)
    fixed = space.fixed_network(EVERY_OPERATION)
    fixed.set_weights(scramble(space.shared_network(EVERY_OPERATION)).get_weights())
    predictions = np.asarray(fixed([batch.ids, batch.segments]))
    stack = Stack.find(space.graph)
    trainer = StackTrainer(stack, Recipe(optimizer="momentum", gradient_bound=1e6, precision="float32"))
    wiring = stack.wire(space.decisions, EVERY_OPERATION)
    trainer.hold(read_tables(stack))
    logits = next(trainer.logits([wiring], [batch], batch))
    (step,) = trainer.train([TrainingStep(batch, wiring, 0.01, [0])])
    # After a first step, the momentum is the gradient.
    gradients = {f"text gradient of {name}": array for name, array in trainer.state().items() if "momentum" in name}
    return {"text model": predictions, "text logits": logits, "text loss": step.loss, **gradients}


def _of_images():
    rng, program = np.random.default_rng(0), with_every_unit()
    weights = {
        name: to_tensor(rng.standard_normal(each.shape, np.float32) / 2) for name, each in program.weights.items()
    }
    masks = {name: to_tensor(mask) for name, mask in draw_masks(program, 6, rng, 1.0, 1.0).items()}
    images, targets = rng.standard_normal((6, *program.source.shape), np.float32), rng.random((6, 3), np.float32)
    found = WholeProgram(program).find_gradients(weights, Lesson(to_tensor(images), to_tensor(targets), masks))
    names = "image logits", *(f"image gradient of {name}" for name in program.weights)
    return dict(zip(names, map(np.asarray, found), strict=True))
