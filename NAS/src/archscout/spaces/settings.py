"""The settings of the spaces, apart from the spaces so that reading them does not import Keras."""

from typing import Annotated, Literal, get_args

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

ImageSpaceName = Literal["nasbench", "nasnet", "genetic", "flat", "hierarchical", "macro", "micro"]
IMAGE_SPACES: tuple[ImageSpaceName, ...] = get_args(ImageSpaceName)

MOST_LAYERS = 128

# The text space's, in the order that the pyramid format numbers them.
OPERATIONS = ("conv1", "conv3", "conv5", "conv7", "avg_pool", "max_pool", "gru", "attention")

Width = Annotated[int, Field(ge=4, le=2048, multiple_of=4)]  # attention has four heads, and a bottleneck is a quarter
DropRate = Annotated[float, Field(ge=0, lt=1)]
# For Flat and Hierarchical, the shareable form is known as the projected one.
Form = Annotated[Literal["full", "shareable"], BeforeValidator(lambda f: "shareable" if f == "projected" else f)]


class SpaceSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    layers: int = Field(24, ge=1, le=MOST_LAYERS)
    width: Width = 32
    head_dropout: DropRate = 0.0


class TextSpaceSettings(SpaceSettings):
    window: int = Field(5, ge=1)
    embedding_dropout: DropRate = 0.3
    conv_dropout: DropRate = 0.1
    gru_dropout: DropRate = 0.1
    gru_memory: int = Field(1, ge=1, le=100_000)  # tokens, before training
    attention_dropout: DropRate = 0.1


class ImageSpaceSettings(SpaceSettings):
    """`layers` is the cells in each of three stacks. In macro it is all the layers. Genetic has no use for it."""

    form: Form = "full"
    stem_stride: int = Field(1, ge=1, le=16)
    drop_path: DropRate = 0.0  # in the last cell, at the end of training
    auxiliary_weight: float = Field(0.0, ge=0, le=10)  # 0 leaves the auxiliary head out


class NetworkSettings(TextSpaceSettings, ImageSpaceSettings):
    """The settings of any space. A run refuses those that its own has no use for."""

    @property
    def highest_drop_rate(self) -> float:
        return max(self.drop_path, *(rate for name, rate in self if name.endswith("_dropout")))


# The sizes of the originals.
PUBLISHED_SIZES = {
    "nasbench": NetworkSettings(layers=3, width=128),
    "nasnet": NetworkSettings(layers=6, width=32, drop_path=0.4, auxiliary_weight=0.4),
    "genetic": NetworkSettings(layers=1, width=64, head_dropout=0.5),
    "flat": NetworkSettings(layers=2, width=64),
    "hierarchical": NetworkSettings(layers=2, width=64),
    "macro": NetworkSettings(layers=12, width=36, head_dropout=0.1),
    "micro": NetworkSettings(layers=2, width=20, head_dropout=0.1, drop_path=0.4, auxiliary_weight=0.4),
}
