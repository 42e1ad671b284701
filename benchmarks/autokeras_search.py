"""A peer for small-images: AutoKeras's ImageClassifier, from scratch and held to a time limit.

Its space, greedy search, early stopping and final refit are its own. `TimedTuner` has all that differs.
"""

import argparse
import json
import sys
import tempfile
import time
from contextlib import redirect_stdout
from functools import partial
from typing import Any

import autokeras
import keras
import numpy as np
from autokeras.tuners import greedy, task_specific
from keras_tuner.engine.trial import Trial

VALIDATION_SHARE = 0.2  # AutoKeras's default
LONGEST_TRIAL, SHORTEST_TRIAL = 1 / 4, 1 / 30  # as shares of the time
# The second would enlarge the images to 224 pixels, at 49 times the work.
SWITCHED_OFF = "/pretrained", "/imagenet_size"


class StopAt(keras.callbacks.Callback):
    def __init__(self, deadline: float) -> None:
        super().__init__()
        self.deadline = deadline

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        if time.monotonic() > self.deadline:
            self.model.stop_training = True


class TimedTuner(greedy.Greedy):
    """Ends the search while there is still time to refit the best trial. A trial counts as of its best epoch."""

    def __init__(self, seconds: float, **options: Any) -> None:
        # ImageClassifier's other two opening trials are ResNet-50 and a pretrained EfficientNet-B7, at 224 pixels.
        super().__init__(initial_hps=task_specific.IMAGE_CLASSIFIER[:1], **options)
        self.seconds, self.deadline = seconds, time.monotonic() + seconds
        self.epoch_seconds: dict[str, float] = {}

    def pre_create_trial(self) -> None:
        if self.epoch_seconds and self.seconds_for_trial() < SHORTEST_TRIAL * self.seconds:
            self.oracle.max_trials = len(self.oracle.trials)

    def run_trial(self, trial: Trial, callbacks: list[keras.callbacks.Callback], **options: Any) -> Any:
        values = trial.hyperparameters.values
        values |= {name: False for name in values if name.endswith(SWITCHED_OFF)}
        started = time.monotonic()
        stop = StopAt(started + self.seconds_for_trial())
        (history,) = super().run_trial(trial, callbacks=[*callbacks, stop], **options)
        self.epoch_seconds[trial.trial_id] = (time.monotonic() - started) / len(history.epoch)
        return [history]

    def seconds_for_trial(self) -> float:
        """What leaves time for the refit, whether this trial wins or not."""
        left, growth = self.deadline - time.monotonic(), 1 / (1 - VALIDATION_SHARE)
        limits = [LONGEST_TRIAL * self.seconds, left / (1 + growth)]
        if self.epoch_seconds:
            (best,) = self.oracle.get_best_trials(1)
            limits.append(left - growth * self.epoch_seconds[best.trial_id] * (best.best_step + 1))
        return min(limits)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--work", required=True, help="shuffled training images and test images, from small_images.py")
    parser.add_argument("--seconds", type=float, required=True)
    parser.add_argument("--seed", type=int, required=True)
    arguments = parser.parse_args()

    work = dict(np.load(arguments.work))
    keras.utils.set_random_seed(arguments.seed)
    with tempfile.TemporaryDirectory() as scratch, redirect_stdout(sys.stderr):
        started = time.monotonic()
        classifier = autokeras.ImageClassifier(
            tuner=partial(TimedTuner, arguments.seconds),
            objective="val_accuracy",
            max_trials=None,
            directory=scratch,
            seed=arguments.seed,
        )
        classifier.fit(work["x_train"], work["y_train"], validation_split=VALIDATION_SHARE, verbose=2)
        seconds = time.monotonic() - started
        predictions = classifier.predict(work["x_test"], verbose=0).ravel().astype(int)
        (best,) = classifier.tuner.oracle.get_best_trials(1)
        note = f"best of {len(classifier.tuner.epoch_seconds)} trials, refitted for {best.best_step + 1} epochs"
        size = 4 * classifier.export_model().count_params()
    accuracy = np.mean(predictions == work["y_test"])
    print(json.dumps({"accuracy": accuracy, "seconds": seconds, "model_bytes": size, "note": note}))


if __name__ == "__main__":
    main()
