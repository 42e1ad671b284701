"""all-MiniLM-L6-v2 in ONNX Runtime, from raw texts to their embeddings."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from tokenizers import Tokenizer

from archscout.cores import usable_cores
from archscout.models.runtime import open_session

REPOSITORY = "Xenova/all-MiniLM-L6-v2"
WIDTH = 384


class MiniLM:
    """Like our models, it runs batches of texts of like length side by side, one on each core."""

    def __init__(self) -> None:
        self._tokeniser = Tokenizer.from_file(hf_hub_download(REPOSITORY, "tokenizer.json")).compile()
        self._session = open_session(Path(hf_hub_download(REPOSITORY, "onnx/model.onnx")))

    def embed(self, texts: Sequence[str], batch_size: int) -> NDArray[np.float32]:
        encoded = [encoding.ids for encoding in self._tokeniser.encode_batch(list(texts), padding=None)]
        by_length = sorted(range(len(texts)), key=lambda number: -len(encoded[number]))
        embeddings = np.empty((len(texts), WIDTH), np.float32)

        def embed_batch(first: int) -> None:
            chosen = by_length[first : first + batch_size]
            ids = np.zeros((len(chosen), len(encoded[chosen[0]])), np.int64)
            for row, number in zip(ids, chosen, strict=True):
                row[: len(encoded[number])] = encoded[number]
            mask = np.minimum(ids, 1)
            (states,) = self._session.run(None, {"input_ids": ids, "attention_mask": mask, "token_type_ids": 0 * ids})
            shares = (mask / mask.sum(1, keepdims=True)).astype(np.float32)
            embeddings[chosen] = (shares[:, None] @ states)[:, 0]

        with ThreadPoolExecutor(usable_cores()) as pool:
            list(pool.map(embed_batch, range(0, len(texts), batch_size)))
        return embeddings
