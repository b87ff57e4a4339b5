"""Features of texts from a frozen sentence-transformers model."""

from functools import partial
from importlib.util import find_spec
from typing import Any

import numpy as np
from numpy.typing import NDArray

from crowdbench.core.util.errors import InputError
from crowdbench.engine.features.encoder import Encode, Encoder, loading

DEFAULT_TEXT_ENCODER = "sentence-transformers/all-mpnet-base-v2"
# The library batches texts in order of length, so small batches hold little padding.
TEXTS_PER_BATCH = 16
# Far past what a model reads. The tokenizer would work through all of a text before it cuts it.
MOST_CHARACTERS = 100_000


def is_installed() -> bool:
    return find_spec("sentence_transformers") is not None


def text_encoder(name: str, device: str) -> Encoder:
    """For flat arrays of `str`. A text that is longer than the model's limit is cut there."""
    return Encoder(name, "text", device, partial(_load, name, device), lambda texts: [texts.tolist()])


def _load(name: str, device: str) -> Encode:
    try:
        from sentence_transformers import SentenceTransformer
    except ImportError as error:
        raise InputError(
            "Texts need the sentence-transformers package: pip install 'crowdbench[text]'."
        ) from error
    with loading(name):
        model = SentenceTransformer(name, device=device, trust_remote_code=False).float()
        # A model of images may load, and fail only when it is given a text.
        encode_texts(model, np.array(["text"], dtype=object))
    return partial(encode_texts, model)


def encode_texts(model: Any, texts: NDArray[Any]) -> NDArray[np.float32]:
    starts = [text[:MOST_CHARACTERS] for text in texts]
    features = model.encode(starts, batch_size=TEXTS_PER_BATCH, show_progress_bar=False)
    return np.asarray(features, dtype=np.float32)
