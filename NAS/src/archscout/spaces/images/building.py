"""What several image spaces are built from."""

from archscout.networks.annotations import value_choice
from archscout.networks.symbols import Symbol, scope
from archscout.networks.units import Add, Concatenate, Conv, Dense, Depthwise, Drop, GlobalAverage, Norm, Pool, Shift
from archscout.spaces.settings import ImageSpaceSettings

STACKS = 3

NORM, NORM_RELU = Norm(), Norm(relu=True)


def edge_choice(name: str) -> bool:
    return value_choice(name, ("no", "yes")) == "yes"


def add(symbols: list[Symbol]) -> Symbol:
    return Add()(*symbols) if len(symbols) > 1 else symbols[0]


def concatenate(symbols: list[Symbol]) -> Symbol:
    return Concatenate()(*symbols) if len(symbols) > 1 else symbols[0]


def conv(x: Symbol, width: int, size: int = 1, stride: int = 1, norm: Norm = NORM_RELU) -> Symbol:
    return norm(Conv(width, (size, size), (stride, stride))(x))


def separable(x: Symbol, width: int, size: int = 3, stride: int = 1, norm: Norm = NORM_RELU) -> Symbol:
    return conv(Depthwise(size, stride)(x), width, norm=norm)


def pool(x: Symbol, name: str, stride: int = 1) -> Symbol:
    """3x3. `name` is avg or max."""
    return Pool("max" if name == "max" else "average", 3, stride)(x)


def factorized_reduction(x: Symbol, width: int) -> Symbol:
    """Halves the height and width. The second half of the channels reads pixels that the first steps over."""
    half = Conv(width // 2, stride=(2, 2))
    return NORM(concatenate([half(x), half(Shift()(x))]))


def share_of_projection(x: Symbol, width: int, part: str) -> Symbol:
    """A 1x1 convolution of a concatenation is the sum of these, which lets each part keep its own kernel rows."""
    with scope(part):
        return Conv(width)(x)


def stem(images: Symbol, width: int, settings: ImageSpaceSettings, norm: Norm = NORM_RELU) -> Symbol:
    """3x3, or as large as its stride, so that it sees every pixel."""
    with scope("stem"):
        return conv(images, width, max(3, settings.stem_stride), settings.stem_stride, norm)


def classifier(features: Symbol, settings: ImageSpaceSettings, classes: int) -> Symbol:
    with scope("classifier"):
        return Dense(classes)(Drop(settings.head_dropout)(features) if settings.head_dropout else features)


def pooled_classifier(x: Symbol, settings: ImageSpaceSettings, classes: int) -> Symbol:
    with scope("head"):
        features = GlobalAverage()(x)
    return classifier(features, settings, classes)
