"""The image spaces. Each is a function from a symbol for the images to a symbol for the logits."""

from collections.abc import Callable
from functools import cache, cached_property, partial
from typing import NamedTuple

import keras

from archscout.networks.fixed import follow
from archscout.networks.program import Program
from archscout.networks.symbols import Symbol
from archscout.spaces.images import genetic, macro, motifs, nasbench, nasnet
from archscout.spaces.settings import ImageSpaceSettings
from archscout.spaces.space import Space
from archscout.spaces.usage import deciding_settings
from general_controller.decisions import Choices, DecisionSpace, Genes


class _Definition(NamedTuple):
    network: Callable[[Symbol, ImageSpaceSettings, int], Symbol]
    canonical: Callable[[Choices], Choices] | None = None
    valid: Callable[[Choices], bool] | None = None


_DEFINITIONS = {
    "nasbench": _Definition(nasbench.network, nasbench.canonical, nasbench.valid),
    "nasnet": _Definition(partial(nasnet.network, "nasnet"), nasnet.canonical),
    "micro": _Definition(partial(nasnet.network, "micro"), nasnet.canonical),
    "genetic": _Definition(genetic.network, genetic.canonical),
    "flat": _Definition(motifs.flat),
    "hierarchical": _Definition(motifs.hierarchical, motifs.canonical),
    "macro": _Definition(macro.network),
}


class ImageSpace(Space):
    """Its architectures share weights by the names in their programs, in place of `shared_network`."""

    def __init__(self, name: str, settings: ImageSpaceSettings, shape: tuple[int, int, int], classes: int) -> None:
        self.name, self.settings = name, settings
        definition = _DEFINITIONS[name]

        def declare() -> tuple[Symbol, Symbol]:
            images = Symbol(tuple(shape))
            return images, definition.network(images, settings, classes)

        super().__init__(declare, definition.valid, definition.canonical)

    @cached_property
    def decisions(self) -> DecisionSpace:
        return _decisions(self.name, self.settings.layers if "layers" in deciding_settings(self.name) else 1)

    def program(self, genes: Genes) -> Program:
        """With the auxiliary head, if there is one."""
        return Program.ending_in(*follow(self._declare, self.decisions.choices(genes)))

    def parameters(self, genes: Genes) -> int:
        """Trainable weights, without the auxiliary head."""
        return self.program(genes).for_prediction.parameters

    def fixed_network(self, genes: Genes) -> keras.Model:
        return self.program(genes).keras_model()


def image_space(
    name: str, settings: ImageSpaceSettings, shape: tuple[int, int, int] = (32, 32, 3), classes: int = 10
) -> ImageSpace:
    """`shape` is one image's height, width and channels."""
    return ImageSpace(name, settings, shape, classes)


@cache
def _decisions(name: str, layers: int) -> DecisionSpace:
    """They depend on no other setting, so a small network serves to record them."""
    definition = _DEFINITIONS[name]
    recorded = image_space(name, ImageSpaceSettings(layers=layers, width=4)).graph.decisions
    return DecisionSpace(recorded, definition.valid, definition.canonical)
