"""Labelled texts and images of any shape, with classes that can be learned."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from made_up_reviews import spellings_and_draws

CUE_SHARE, FIRST_CUE = 0.2, 2_000
TOKENS_AT_ONCE = 1_000_000


@dataclass(frozen=True)
class Shape:
    rows: int = 2_000
    classes: int = 2
    layers: int = 4
    tokens: int = 5
    pixels: int | None = None  # of an image's side; None makes texts

    def write(self, folder: Path) -> Path:
        folder.mkdir(parents=True)
        rng = np.random.default_rng(0)
        return self._write_images(folder / "images", rng) if self.pixels else self._write_texts(folder, rng)

    def _write_texts(self, folder: Path, rng: np.random.Generator) -> Path:
        spellings, draws = spellings_and_draws()
        path, at_once = folder / "texts.csv", TOKENS_AT_ONCE // self.tokens
        with path.open("wb") as file:
            file.write(b"text,label\n")
            for first in range(0, self.rows, at_once):
                labels = np.arange(first, min(first + at_once, self.rows)) % self.classes
                ids = draws[rng.integers(len(draws), size=(len(labels), self.tokens))]
                ids = np.where(rng.random(ids.shape) < CUE_SHARE, FIRST_CUE + labels[:, None], ids)
                rows = zip(spellings.take(ids).tolist(), labels.tolist(), strict=True)
                file.writelines(b"%s,class %d\n" % (b"".join(words).strip(), label) for words, label in rows)
        return path

    def _write_images(self, folder: Path, rng: np.random.Generator) -> Path:
        """Noise over a coarse pattern of the class's own."""
        side = self.pixels
        patterns = rng.integers(128, size=(self.classes, 4, 4, 3)).repeat(side // 4, 1).repeat(side // 4, 2)
        for row in range(self.rows):
            (own := folder / f"class {row % self.classes}").mkdir(parents=True, exist_ok=True)
            pixels = patterns[row % self.classes] + rng.integers(128, size=(side, side, 3))
            Image.fromarray(pixels.astype(np.uint8)).save(own / f"{row}.jpg")
        return folder
