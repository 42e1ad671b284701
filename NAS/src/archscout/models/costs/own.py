"""The costs of the networks of a user's function, and the check that its layers can be exported."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cached_property, lru_cache, partial

import keras
import numpy as np
from numpy.typing import NDArray

from archscout.data.fingerprint import file_digest, fingerprint
from archscout.errors import UserError
from archscout.models.costs import Pricing
from archscout.models.costs.table import Bill, latency_table
from archscout.models.costs.timing import Probe
from archscout.models.runtime import open_session
from archscout.networks.annotations import Tensor
from archscout.networks.backend import convert_to_onnx
from archscout.networks.own.calls import Call
from archscout.networks.own.network import Network
from archscout.networks.own.recording import losing_masks_quietly
from archscout.spaces.own.function import explain
from archscout.spaces.own.space import OwnSpace
from general_controller.decisions import Genes

_REMEMBERED_ROWS = 4096
# A kind of layer is timed once for each power of this in its size, and its time is taken as linear in between.
_SIZE_STEP = 4


class OwnPricing(Pricing):
    """For one example. Latency is the sum of the layers' own times, scaled to be right for one whole network."""

    def __init__(self, space: OwnSpace) -> None:
        self._space, self._table = space, latency_table()
        path = space.function.path
        self._code = file_digest(path) if path.is_file() else str(path)
        self._probes: dict[str, Callable[[], Probe]] = {}
        self._bill = lru_cache(_REMEMBERED_ROWS)(lambda row: self._bill_for(space.network(np.array(row, np.int32))))

    def check_exports(self) -> None:
        """Refuse a kind of layer that ONNX Runtime cannot run. Those in the table have run already."""
        self._table.milliseconds({name: self._probes[name] for name, _ in map(self._entry, self._space.calls)})

    def _measure(self, name: str, rows: Genes) -> NDArray[np.float64]:
        bills = [self._bill(tuple(row)) for row in rows.tolist()]
        if name == "latency_ms":
            return np.array([self._scale * bill.milliseconds(self._table, self._probes) for bill in bills])
        return np.array([max(getattr(bill, name), 1) for bill in bills], float)

    def _bill_for(self, network: Network) -> Bill:
        timed = defaultdict[str, float](float)
        for name, count in map(self._entry, network.calls):
            timed[name] += count
        return Bill(network.parameters, network.multiply_adds, timed)

    def _entry(self, call: Call) -> tuple[str, float]:
        """The name of the table's entry for the call, and how many times that the call takes."""
        size = self._space.work[call.description].multiply_adds + call.activations
        power = round(math.log(max(size, 1), _SIZE_STEP))
        name, count = f"own {fingerprint(call.kind, call.stock or self._code)} {power}", size / _SIZE_STEP**power
        self._probes.setdefault(name, partial(self._call_probe, call, 1 / count))
        return name, count

    @cached_property
    def _scale(self) -> float:
        """In a network the runtime fuses layers, and leaves out the changes of layout that each needs alone."""
        network = self._space.network(self._space.examples[0])

        def logits(x: Tensor) -> list[Tensor]:
            return [network.run(x, [(weight, weight.value) for weight in network.weights]).logits]

        name = f"own {fingerprint(network.digest, self._code)}"
        whole = partial(self._probe, "network", [network.graph.inputs], network.weights, logits)
        measured = self._table.milliseconds({name: whole})[name]
        return measured / self._bill_for(network).milliseconds(self._table, self._probes)

    def _call_probe(self, call: Call, factor: float) -> Probe:
        def outputs(*inputs: Tensor) -> list[Tensor]:
            text = self._space.reads_text
            masked = (keras.layers.Masking()(x) if text and x.ndim == 3 and x.dtype.is_floating else x for x in inputs)
            values = dict(zip(map(id, call.step.inputs), masked, strict=True))
            call.step.repeat(values, training=False)
            return [values[id(output)] for output in call.step.node.outputs]

        return self._probe(f"layer {call.name}", call.step.inputs, call.weights, outputs)._replace(factor=factor)

    def _probe(
        self, what: str, sources: Sequence[Tensor], weights: list[keras.Variable], compute: Callable[..., list[Tensor]]
    ) -> Probe:
        constants, rng = [(weight, weight.numpy()) for weight in weights], np.random.default_rng(0)
        specs = {f"x{index}": (source.shape, source.dtype) for index, source in enumerate(sources)}
        inputs = {
            name: rng.random([size or 1 for size in shape]).astype(dtype) for name, (shape, dtype) in specs.items()
        }

        def function(**tensors: Tensor) -> dict[str, Tensor]:
            with keras.StatelessScope(constants), losing_masks_quietly():
                return {f"y{index}": y for index, y in enumerate(compute(*(tensors[name] for name in specs)))}

        try:
            model = convert_to_onnx(function, specs)
            open_session(model.SerializeToString()).run(None, inputs)
        except Exception as error:
            raise UserError(
                f"The {what} of {self._space.function} cannot be exported to ONNX, so no model could be delivered. "
                f"Use another in its place. {explain(error, self._space.function.path)}"
            ) from error
        return Probe(model, inputs)
