"""The reference for image-shared: one round of NNI's ENAS strategy, with its own controller, on its hub's ENAS space.

It is meant to be a fair opponent, so it takes the faster memory layout and the fused optimiser, and logs nothing.
"""

import argparse
import json
import logging
import time
import warnings

import numpy as np
import torch
from nni.nas import strategy
from nni.nas.evaluator.pytorch import ClassificationModule, Lightning, Trainer
from nni.nas.execution import SequentialExecutionEngine
from nni.nas.hub.pytorch import ENAS
from nni.nas.space import RawFormatModelSpace
from pytorch_lightning import Callback, LightningModule, seed_everything
from torch import Tensor, nn
from torch.utils.data import DataLoader

from torch_hub import LAYOUTS, as_batches, clip, images_per_second, momentum_sgd

COUNTED_DRAWS, LAYOUT_STEPS = 20, 4


class Classifier(ClassificationModule):
    def configure_optimizers(self) -> torch.optim.Optimizer:
        optimizer = momentum_sgd(self)
        for weights in self.parameters():  # The fused step fails if only some of its weights have been used before.
            optimizer.state[weights]["momentum_buffer"] = torch.zeros_like(weights)
        return optimizer

    def configure_gradient_clipping(self, *_: object) -> None:
        clip(self)


class Watch(Callback):
    """Notes when each batch ends, and afterwards counts the multiply-adds of the controller's draws."""

    def __init__(self, image: Tensor) -> None:
        self.image, self.ends, self.multiply_adds = image, list[float](), 0.0

    def on_train_batch_end(self, *_: object) -> None:
        self.ends.append(time.perf_counter())

    def on_train_end(self, _: Trainer, search: LightningModule) -> None:
        for layer in search.model.modules():
            if isinstance(layer, nn.Conv2d | nn.Linear):
                layer.register_forward_hook(self._count)
        with torch.no_grad():
            for _ in range(COUNTED_DRAWS):
                search.resample()
                search.model(self.image)

    def _count(self, layer: nn.Module, _: object, output: Tensor) -> None:
        self.multiply_adds += output.numel() * layer.weight[0].numel() / COUNTED_DRAWS


def play_round(space: nn.Module, batches: list[tuple[Tensor, Tensor]], untimed: int, rewards: int) -> dict[str, float]:
    """One epoch, because in a later one NNI would update its controller again after every training step."""
    watch = Watch(batches[0][0][:1])
    quiet = dict.fromkeys(["logger", "enable_checkpointing", "enable_progress_bar", "enable_model_summary"], False)
    trainer = Trainer(max_epochs=1, accelerator="cpu", callbacks=[watch], **quiet)
    loaders = (DataLoader(part, batch_size=None) for part in (batches[:-rewards], batches[-rewards:]))
    evaluator = Lightning(Classifier(num_classes=10), trainer, *loaders)
    search = strategy.ENAS(reward_metric_name="val_acc", batches_per_update=rewards, log_prob_every_n_step=rewards + 1)
    search(RawFormatModelSpace.from_model(space, evaluator), SequentialExecutionEngine())
    assert len(watch.ends) == len(batches)
    started, trained, ended = watch.ends[untimed - 1], watch.ends[-rewards - 1], watch.ends[-1]
    return {"training": trained - started, "round": ended - started, "multiply_adds": watch.multiply_adds}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--work", required=True, help="standardised batches: the untimed, the trained on, the scored")
    for name in "layers", "width", "untimed", "rewards", "seed":
        parser.add_argument(f"--{name}", type=int, required=True)
    parser.add_argument("--layout", choices=LAYOUTS, help="without it, the faster on a random architecture")
    arguments = parser.parse_args()

    logging.disable(logging.WARNING)  # NNI logs to standard output, where the result goes
    warnings.simplefilter("ignore")
    torch.set_flush_denormal(True)  # as TensorFlow does
    seed_everything(arguments.seed)
    work = np.load(arguments.work)
    images, labels = torch.from_numpy(work["images"]), torch.from_numpy(work["labels"]).long()
    space = ENAS(width=arguments.width, num_cells=3 * arguments.layers + 2)
    if not (layout := arguments.layout):
        trial = space.random(), images[:LAYOUT_STEPS], labels[:LAYOUT_STEPS]
        layout = max(LAYOUTS, key=lambda name: images_per_second(*trial, LAYOUTS[name]))
    batches = list(zip(as_batches(images, LAYOUTS[layout]), labels, strict=True))
    timed = play_round(space.to(memory_format=LAYOUTS[layout]), batches, arguments.untimed, arguments.rewards)
    print(json.dumps({**timed, "layout": layout}))


if __name__ == "__main__":
    main()
