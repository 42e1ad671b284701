"""The bench of a user's own function, on images or on texts."""

from archscout.data.text.corpus import Corpus
from archscout.evaluators.bench import Prepared, Split
from archscout.evaluators.row_bench import Feed, RowBench
from archscout.networks.own.network import Network
from archscout.spaces.own.space import OwnSpace
from archscout.spaces.own.trained import TrainedOwnNetwork
from archscout.training.keras_trainer import KerasTrainer
from archscout.training.named_weights import Floats
from archscout.training.recipe import Recipe
from general_controller.decisions import Genes


class OwnBench(RowBench):
    space: OwnSpace
    trainer: KerasTrainer

    def __init__(
        self, prepared: Prepared, feed: Feed, space: OwnSpace, recipe: Recipe, class_weights: Floats | None = None
    ) -> None:
        self.prepared, self._feed, self.space, self.recipe = prepared, feed, space, recipe
        self.trainer = KerasTrainer(recipe, class_weights, prepared.vectors if isinstance(prepared, Corpus) else None)

    def wire(self, genes: Genes) -> Network:
        return self.space.network(genes)

    def hold_alone(self, wiring: Network, seed: int, steps: float) -> None:
        self.trainer.start_anew(seed, wiring, self.space.starting_weights(wiring, seed))

    def trained(self, wiring: Network, genes: Genes, examples: Split, seed: int) -> TrainedOwnNetwork:
        moments = self.trainer.moments(wiring, self._sample(examples, self.FINAL_SAMPLE, seed))
        return TrainedOwnNetwork.of(self.space, genes, self.trainer.arrays(wiring, moments), self.trainer.table)
