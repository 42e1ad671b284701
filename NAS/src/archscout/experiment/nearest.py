"""The answer to a tuner that knows neither a space's rule nor a run's budgets."""

import math
from itertools import count

import numpy as np

from general_controller.decisions import DecisionSpace, Genes

_TRIES_AT_EACH_DISTANCE = 256


def nearest_valid(space: DecisionSpace, wanted: Genes) -> Genes:
    """`wanted` if it is valid, or else a valid architecture that differs from it in few genes, and always the same.

    A tuner thus meets one fixed score for any parameters. A made-up bad score would teach it to shun good options for
    their company, and a failed trial would teach it nothing.
    """
    if space.is_valid(wanted):
        return wanted
    rng, tries = np.random.default_rng(0), count()

    def ever_further(number: int) -> Genes:
        rows = np.tile(wanted, (number, 1))
        for row, fresh in zip(rows, space.unchecked(number, rng), strict=True):
            places = rng.permutation(space.size)[: math.ceil(next(tries) / _TRIES_AT_EACH_DISTANCE)]
            row[places] = fresh[places]
        return rows

    genes = space.draw_valid(1, ever_further, rng)[0]
    for place in np.flatnonzero(genes != wanted):  # Not every change was needed.
        nearer = genes.copy()
        nearer[place] = wanted[place]
        genes = nearer if space.is_valid(nearer) else genes
    return genes
