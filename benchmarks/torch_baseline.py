"""The reference for text-search and text-train: the same space in ordinary eager PyTorch, with padded batches.

It is meant to be a fair opponent, so it uses the fused optimiser and attention kernels that PyTorch offers.
"""

import argparse
import json
import time
from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

LAYERS, HEADS, CLASSES, DROPOUT = 24, 4, 5, 0.2
UNTIMED_STEPS = 2


class Texts:
    """A padded batch. Activations are (batch, channels, length)."""

    def __init__(self, ids: Tensor, labels: Tensor) -> None:
        self.ids, self.labels = ids.long(), labels.long()
        self.real = (ids != 0).unsqueeze(1)
        self.mask, self.lengths = self.real.float(), self.real.sum(dim=(1, 2))


class Operation(nn.Module):
    """One of the eight, by its number in the pyramid format."""

    def __init__(self, number: int, channels: int, width: int) -> None:
        super().__init__()
        self.number = number
        if number < 4:
            self.weights = nn.Conv1d(channels, width, 2 * number + 1, padding=number)
        elif number == 6:
            self.weights = nn.GRU(width, width, bidirectional=True)
        elif number == 7:
            self.weights = nn.Linear(width, 3 * width)
        self.norm = nn.BatchNorm1d(width) if number not in (4, 5, 6) else None

    def forward(self, x: Tensor, texts: Texts) -> Tensor:
        batch, width, length = x.shape
        match self.number:
            case 4:
                y = functional.avg_pool1d(x, 3, stride=1, padding=1)
            case 5:
                y = functional.max_pool1d(x, 3, stride=1, padding=1)
            case 6:
                sequences = nn.utils.rnn.pack_padded_sequence(x.permute(2, 0, 1), texts.lengths, enforce_sorted=False)
                states = nn.utils.rnn.pad_packed_sequence(self.weights(sequences)[0], total_length=length)[0]
                summed = states[..., :width] + states[..., width:]
                return functional.dropout(summed, DROPOUT, self.training).permute(1, 2, 0)
            case 7:
                heads = self.weights(x.transpose(1, 2)).relu_().view(batch, length, 3 * HEADS, -1).transpose(1, 2)
                attended = functional.scaled_dot_product_attention(
                    *heads.chunk(3, dim=1), texts.real.unsqueeze(1), DROPOUT if self.training else 0
                )
                y = self.norm(attended.transpose(2, 3).reshape(batch, width, length))
            case _:
                y = functional.dropout(self.norm(self.weights(x)).relu_(), DROPOUT, self.training)
        return y * texts.mask


class SharedNetwork(nn.Module):
    def __init__(self, vectors: Tensor, width: int) -> None:
        super().__init__()
        self.table = nn.Embedding.from_pretrained(vectors, freeze=False)
        self.stem = Operation(0, vectors.shape[1], width)
        self.operations = nn.ModuleList(Operation(number, width, width) for _ in range(LAYERS) for number in range(8))
        self.joins = nn.ModuleList(nn.BatchNorm1d(width) for _ in range(LAYERS))
        self.shares = nn.Parameter(torch.full((LAYERS,), 1 / LAYERS))
        self.classifier = nn.Linear(width, CLASSES)

    def forward(self, texts: Texts, genes: list[int]) -> Tensor:
        stem = self.stem(functional.dropout(self.table(texts.ids), DROPOUT, self.training).transpose(1, 2), texts)
        outputs: list[Tensor] = []
        for layer, (distance, number, *bits) in enumerate(rows(genes)):
            y = self.operations[8 * layer + number](outputs[-1 - distance] if outputs else stem, texts)
            for earlier, bit in zip(outputs, bits, strict=True):
                y = y + earlier if bit else y
            outputs.append(self.joins[layer](y) * texts.mask if any(bits) else y)
        sums = torch.stack([output.sum(dim=2) for output in outputs], dim=2)
        return self.classifier(sums @ self.shares.softmax(0) / texts.lengths.unsqueeze(1))


def rows(genes: list[int]) -> Iterator[list[int]]:
    for layer in range(LAYERS):
        start = layer * (layer + 3) // 2
        yield genes[start : start + layer + 2]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("mode", choices=["shared", "fixed", "score"], help="fixed trains just the first architecture")
    parser.add_argument("--work", required=True, help="the texts and architectures, from reference.py")
    parser.add_argument("--steps", type=int, required=True)
    parser.add_argument("--width", type=int, default=32)
    parser.add_argument("--batch", type=int, default=128)
    arguments = parser.parse_args()

    work = {name: torch.from_numpy(array) for name, array in np.load(arguments.work).items()}
    split = "validation" if arguments.mode == "score" else "train"
    ids, labels = (work[f"{split}_{part}"].split(arguments.batch) for part in ("ids", "labels"))
    batches = list(map(Texts, ids, labels))
    # Operations that a step does not use get no gradient, so they cost a fixed architecture nothing.
    network = SharedNetwork(work["vectors"], arguments.width).train(split == "train")
    optimizer = torch.optim.Adam(network.parameters(), lr=0.005, eps=1e-3, fused=True)

    architectures = work["architectures"].tolist()
    for step in range(UNTIMED_STEPS + arguments.steps):
        genes = architectures[0 if arguments.mode == "fixed" else step]
        if step == UNTIMED_STEPS:
            started = time.perf_counter()
        if network.training:
            functional.cross_entropy(network(batches[step], genes), batches[step].labels).backward()
            nn.utils.clip_grad_norm_(network.parameters(), 5)
            optimizer.step()
            optimizer.zero_grad()
        else:
            with torch.inference_mode():
                sum(network(texts, genes).argmax(dim=1).eq(texts.labels).sum().item() for texts in batches)
    per_second = arguments.steps / (time.perf_counter() - started)
    rate = {"examples_per_s": arguments.batch * per_second} if network.training else {"architectures_per_s": per_second}
    print(json.dumps(rate))


if __name__ == "__main__":
    main()
