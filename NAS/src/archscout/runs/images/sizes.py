"""What an image network costs, and so how wide it can be."""

import math
from bisect import bisect_right
from collections.abc import Callable
from dataclasses import dataclass

from archscout.models.costs.images import ImagePricing
from archscout.models.parts import image_model_bytes
from archscout.networks.backend import on_accelerator
from archscout.networks.program import Program
from archscout.runs.settings import Settings
from archscout.spaces.architecture import Architecture
from archscout.spaces.images import image_space
from archscout.spaces.settings import NetworkSettings

# Processors work on eight channels at a time.
WIDTHS = (4, 8, 12, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 256, 320, 384, 512, 768, 1024, 2048)

# Training on two cores takes about this long for a multiply-add and an activation, and in each step for a unit and
# a weight.
_MULTIPLY_ADD_SECONDS, _ACTIVATION_SECONDS, _UNIT_SECONDS, _WEIGHT_SECONDS = 3.2e-11, 1.5e-9, 3e-4, 2.5e-8
# The share of a limit that an estimate may fill. The delivered model is measured, and must pass with room to spare.
_LATENCY_SHARE = 0.7
# How many times as fast a modest GPU is taken to be. Shared weights gain less, as the host calls each unit.
_SPEED_UP_ALONE, _SPEED_UP_SHARED = 50, 5


def speed_up(shared: bool = False) -> float:
    """Of this machine's device over two cores. It only sizes the work, which the clock then keeps within its time."""
    return (_SPEED_UP_SHARED if shared else _SPEED_UP_ALONE) if on_accelerator() else 1


def seconds_per_image(program: Program, batch_size: int) -> float:
    calling = _UNIT_SECONDS * len(program.steps)
    counts = program.multiply_adds, program.activations, program.parameters
    return training_seconds(*counts, calling, batch_size) / speed_up()


def training_seconds(multiply_adds: int, activations: int, parameters: int, calling: float, batch_size: int) -> float:
    """For one example, where a step spends `calling` seconds on starting its operations."""
    each_step = calling + _WEIGHT_SECONDS * parameters
    return _MULTIPLY_ADD_SECONDS * multiply_adds + _ACTIVATION_SECONDS * activations + each_step / batch_size


@dataclass(frozen=True)
class Sizing:
    """A run's architectures at any width."""

    settings: Settings
    shape: tuple[int, int, int]
    label_names: tuple[str, ...]

    def program(self, architecture: Architecture, width: int) -> Program:
        return image_space(*self._space_at(architecture, width)).program(architecture.genes)

    def seconds(self, architecture: Architecture, width: int) -> float:
        """To train on one image."""
        return seconds_per_image(self.program(architecture, width), self.settings.retraining_recipe.batch_size)

    def widest(self, architecture: Architecture, seconds: float, most: int) -> int:
        """The width up to `most` at which it trains an image in `seconds`."""
        return _last_before(lambda width: self.seconds(architecture, width) > seconds, most)

    def within_limits(self, architecture: Architecture, most: int, members: int = 1) -> int:
        """The width up to `most` at which that many of it should meet the run's budgets."""
        max_bytes, latency = self.settings.max_bytes or math.inf, self.settings.latency_limit

        def too_large(width: int) -> bool:
            program = self.program(architecture, width).for_prediction
            return (
                image_model_bytes([program] * members, self.label_names) > max_bytes
                or any(members * getattr(program, name) > most for name, most in self.settings.count_limits.items())
                or (latency is not None and members * self._latency(architecture, width) > _LATENCY_SHARE * latency)
            )

        return _last_before(too_large, most)

    def _latency(self, architecture: Architecture, width: int) -> float:
        """In seconds, from this machine's measured times of its units."""
        return ImagePricing(*self._space_at(architecture, width)).cost(architecture.genes).latency_ms / 1000

    def _space_at(
        self, architecture: Architecture, width: int
    ) -> tuple[str, NetworkSettings, tuple[int, int, int], int]:
        network = architecture.within(self.settings.network).model_copy(update={"width": width})
        return architecture.space, network, self.shape, len(self.label_names)


def _last_before(too_wide: Callable[[int], bool], most: int) -> int:
    widths = [width for width in WIDTHS if width <= most]
    return widths[max(bisect_right(widths, False, key=too_wide), 1) - 1]
