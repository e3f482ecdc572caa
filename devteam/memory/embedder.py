"""Sentence embeddings from MiniLM, on ONNX."""

from collections.abc import Sequence

import numpy as np
from filelock import FileLock
from numpy.typing import NDArray

from devteam.core.errors import Unavailable
from devteam.core.settings import cache_folder
from devteam.model.hub import Source, download
from devteam.storage.event_log import EventLog

DIMENSIONS = 384
_MODEL = "onnx/model_quantized.onnx"
_SOURCE = Source(
    repository="Xenova/all-MiniLM-L6-v2",
    revision="751bff37182d3f1213fa05d7196b954e230abad9",
    files={
        _MODEL: (22972370, "afdb6f1a0e45b715d0bb9b11772f032c399babd23bfc31fed1c170afc848bdb1"),
        "tokenizer.json": (711661, "da0e79933b9ed51798a3ae27893d3c5fa4a201126cef75586296df9b4d2c62a0"),
    },
)
_MOST_TOKENS = 128


class Embedder:
    def __init__(self, log: EventLog) -> None:
        folder = cache_folder() / "models" / f"all-MiniLM-L6-v2-{_SOURCE.revision[:12]}"
        try:
            import onnxruntime
            from tokenizers import Tokenizer

            folder.mkdir(parents=True, exist_ok=True)
            with FileLock(folder / "lock"):
                if not (folder / "verified").exists():
                    download(_SOURCE, folder, log)
                    (folder / "verified").touch()
            options = onnxruntime.SessionOptions()
            options.intra_op_num_threads = 1  # Idle ONNX threads spin, and would slow an embedded model.
            self._session = onnxruntime.InferenceSession(folder / _MODEL, options, providers=["CPUExecutionProvider"])
            self._tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json")).compile()
        except Exception as error:  # Neither library has a base class for its errors.
            raise Unavailable(str(error).partition(". ")[0]) from error

    def embed(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """Unit vectors. One text at a time, since a batch would shift the quantized model's results."""
        vectors = np.zeros((len(texts), DIMENSIONS), np.float32)
        for row, text in enumerate(texts):
            tokens = [token for token in self._tokenizer.encode(text[: _MOST_TOKENS * 8]).ids if token]
            ids = np.array([tokens[:-1][: _MOST_TOKENS - 1] + tokens[-1:]], np.int64)
            inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
            mean = self._session.run(None, inputs)[0][0].mean(axis=0)
            vectors[row] = mean / max(float(np.linalg.norm(mean)), 1e-9)
        return vectors
