"""Features of texts from a frozen sentence-transformers model."""

from contextlib import suppress
from functools import lru_cache, partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from crowdbench.core.util.errors import InputError
from crowdbench.engine.features.encoder import Encode, Encoder, loading
from crowdbench.engine.features.revisions import resolve_revision

DEFAULT_TEXT_ENCODER = "sentence-transformers/all-mpnet-base-v2"
TEXTS_PER_BATCH = 32
# The longest text of a batch has at most so many times the tokens of the shortest.
LENGTH_RATIO = 1.15
# Far past what a model reads. The tokenizer would work through all of a text before it cuts it.
MOST_CHARACTERS = 100_000


def is_installed() -> bool:
    return find_spec("sentence_transformers") is not None


def text_encoder(name: str, device: str, revision: str = "") -> Encoder:
    """For flat arrays of `str`. A text that is longer than the model's limit is cut there."""
    repository = name if "/" in name or Path(name).is_dir() else _repository(name)
    revision = resolve_revision(repository, revision)
    load = partial(_load, repository, revision, device)
    return Encoder(name, revision, "text", device, load, lambda texts: [texts.tolist()])


def _repository(name: str) -> str:
    """A name without an owner is one of sentence-transformers' own, or else an early model such as roberta-base."""
    with suppress(InputError):
        resolve_revision(own := f"sentence-transformers/{name}")
        return own
    return name


@lru_cache(maxsize=1)  # One model serves all the data sets of a command.
def _load(name: str, revision: str, device: str) -> Encode:
    try:
        from sentence_transformers import SentenceTransformer
    except ImportError as error:
        raise InputError("Texts need an encoder: pip install sentence-transformers") from error
    with loading(name):
        model = SentenceTransformer(name, revision=revision, device=device, trust_remote_code=False).float()
        # A model of images may load, and fail only when it is given a text.
        encode_texts(model, np.array(["text"], dtype=object))
    return partial(encode_texts, model)


def encode_texts(model: Any, texts: NDArray[Any]) -> NDArray[np.float32]:
    """Texts of nearly the same number of tokens go together, so that batches hold little padding."""
    starts = np.array([text[:MOST_CHARACTERS] for text in texts], dtype=object)
    tokenize = getattr(model, "preprocess", None) or model.tokenize  # renamed by sentence-transformers
    # Models of static embeddings have no mask, and no padding either.
    mask = tokenize(starts.tolist()).get("attention_mask", np.ones((len(starts), 1)))
    groups = (np.log1p(np.asarray(mask).sum(axis=1)) / np.log(LENGTH_RATIO)).astype(int)
    features = [
        model.encode(starts[groups == group].tolist(), batch_size=TEXTS_PER_BATCH, show_progress_bar=False)
        for group in np.unique(groups)
    ]
    order = np.argsort(groups, kind="stable")
    return np.concatenate(features, dtype=np.float32)[np.argsort(order)]
