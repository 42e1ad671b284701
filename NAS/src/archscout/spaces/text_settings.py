"""The settings of the text space, apart from the space so that reading them does not import Keras."""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field

MOST_LAYERS = 128

# In the order that the pyramid format numbers them.
OPERATIONS = ("conv1", "conv3", "conv5", "conv7", "avg_pool", "max_pool", "gru", "attention")

Width = Annotated[int, Field(ge=4, le=2048, multiple_of=4)]  # attention has four heads
DropRate = Annotated[float, Field(ge=0, lt=1)]


class TextSpaceSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    layers: int = Field(24, ge=1, le=MOST_LAYERS)
    width: Width = 32
    window: int = Field(5, ge=1)
    embedding_dropout: DropRate = 0.3
    conv_dropout: DropRate = 0.1
    gru_dropout: DropRate = 0.1
    attention_dropout: DropRate = 0.1
    head_dropout: DropRate = 0.0

    @property
    def highest_drop_rate(self) -> float:
        return max(rate for name, rate in self if name.endswith("_dropout"))
