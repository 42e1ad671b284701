"""A peer for small-images: logistic regression on the features of a frozen ResNet-18, pretrained on ImageNet.

The network is run straight from its weights, which spares the environment timm and torchvision.
"""

import argparse
import json
import time
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from torch import Tensor
from torch.nn import functional

SIDE, BATCH = 128, 32  # the network was trained at 224 pixels, which takes three times as long
STRENGTHS = [0.001, 0.003, 0.01, 0.03, 0.1, 1]


class Backbone:
    def __init__(self, folder: Path) -> None:
        self.file = folder / "model.safetensors"
        self.weights = load_file(self.file)
        inputs = json.loads((folder / "config.json").read_text())["pretrained_cfg"]
        self.mean, self.deviation = (255 * torch.tensor(inputs[key]).view(3, 1, 1) for key in ("mean", "std"))

    @torch.inference_mode()
    def features(self, images: np.ndarray) -> np.ndarray:
        return torch.cat([self.pooled(batch) for batch in torch.from_numpy(images).split(BATCH)]).numpy()

    def pooled(self, pixels: Tensor) -> Tensor:
        x = functional.interpolate((pixels.permute(0, 3, 1, 2) - self.mean) / self.deviation, SIDE, mode="bicubic")
        x = functional.max_pool2d(self.conv(x, "conv1", "bn1", stride=2).relu_(), 3, stride=2, padding=1)
        for stage in range(1, 5):
            x = self.block(x, f"layer{stage}.0.", stride=min(stage, 2))
            x = self.block(x, f"layer{stage}.1.", stride=1)
        return x.mean(dim=(2, 3))

    def block(self, x: Tensor, name: str, stride: int) -> Tensor:
        skip = x if stride == 1 else self.conv(x, f"{name}downsample.0", f"{name}downsample.1", stride)
        x = self.conv(x, f"{name}conv1", f"{name}bn1", stride).relu_()
        return self.conv(x, f"{name}conv2", f"{name}bn2", stride=1).add_(skip).relu_()

    def conv(self, x: Tensor, name: str, norm: str, stride: int) -> Tensor:
        kernel = self.weights[f"{name}.weight"]
        statistics = (self.weights[f"{norm}.{part}"] for part in ("running_mean", "running_var", "weight", "bias"))
        x = functional.conv2d(x, kernel, stride=stride, padding=kernel.shape[-1] // 2)
        return functional.batch_norm(x, *statistics)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--work", required=True, help="training and test images, from small_images.py")
    parser.add_argument("--model", type=Path, required=True, help="the folder of one of timm's ResNet-18 models")
    arguments = parser.parse_args()

    work, backbone = dict(np.load(arguments.work)), Backbone(arguments.model)
    started = time.perf_counter()
    regression = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))
    search = GridSearchCV(regression, {"logisticregression__C": STRENGTHS}, cv=3)
    search.fit(backbone.features(work["x_train"]), work["y_train"])
    seconds = time.perf_counter() - started

    accuracy = search.score(backbone.features(work["x_test"]), work["y_test"])
    note = f"ResNet-18 at {SIDE} pixels, C = {STRENGTHS[search.best_index_]}"
    size = backbone.file.stat().st_size
    print(json.dumps({"accuracy": accuracy, "seconds": seconds, "model_bytes": size, "note": note}))


if __name__ == "__main__":
    main()
