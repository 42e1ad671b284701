"""Many images at once, on all cores, with one error for all that cannot be read."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Generic, TypeVar

from archscout.cores import usable_cores
from archscout.data.images.pixels import UnreadableImageError
from archscout.errors import UserError

IMAGES_AT_A_TIME = 256

_MOST_NAMED = 10

T = TypeVar("T")


class Decoder(Generic[T]):
    """Applies `read` to images and remembers its failures, until `check`."""

    def __init__(self, read: Callable[[Any], T]) -> None:
        self._read = read
        self._seen = 0
        self.failures: list[str] = []

    def __call__(self, images: Sequence[Any]) -> list[T]:
        """The results of those that could be read, in order."""
        cores = usable_cores()
        share = -(-len(images) // cores)
        if share == len(images):
            outcomes = self._attempt(images)
        else:
            # Threads will do, as Pillow releases the interpreter's lock while it decodes and resizes.
            with ThreadPoolExecutor(cores) as pool:
                parts = pool.map(self._attempt, [images[at : at + share] for at in range(0, len(images), share)])
                outcomes = [outcome for part in parts for outcome in part]
        for index, outcome in enumerate(outcomes, self._seen):
            if isinstance(outcome, UnreadableImageError):
                self.failures.append(f"{outcome.name or f'the image at index {index}'}: {outcome.cause}")
        self._seen += len(images)
        return [outcome for outcome in outcomes if not isinstance(outcome, UnreadableImageError)]

    def check(self) -> None:
        if count := len(self.failures):
            heading = "1 image cannot be read. Replace or remove it:"
            if count > 1:
                heading = f"{count:,} images cannot be read. Replace or remove them:"
            more = [f"and {count - _MOST_NAMED:,} more"] if count > _MOST_NAMED else []
            raise UserError("\n  ".join([heading, *self.failures[:_MOST_NAMED], *more]))

    def _attempt(self, images: Sequence[Any]) -> list[T | UnreadableImageError]:
        outcomes: list[T | UnreadableImageError] = []
        for image in images:
            try:
                outcomes.append(self._read(image))
            except UnreadableImageError as error:
                outcomes.append(error)
        return outcomes
