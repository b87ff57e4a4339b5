import sys

import numpy as np
import pytest
import torch

from crowdbench.core.util.errors import InputError
from crowdbench.engine.features.feature_cache import fresh_features
from crowdbench.engine.features.text_encoder import _load, text_encoder

pytestmark = pytest.mark.slow
MINILM = "sentence-transformers/all-MiniLM-L6-v2"
TEXTS = ["It rains.", "word " * 600, "", "The film was a joy from start to end.", "Grüße, 世界"]


def test_features_agree_with_mean_pooling_of_each_text_alone(capsys):
    pytest.importorskip("sentence_transformers")
    import transformers

    state = torch.get_rng_state()
    try:
        features = fresh_features(np.array(TEXTS, dtype=object), text_encoder(MINILM, "cpu"))
    except InputError as error:
        pytest.skip(str(error))
    assert torch.equal(torch.get_rng_state(), state)
    assert (features.shape, features.dtype) == ((5, 384), np.float32)
    assert "Loading weights" not in capsys.readouterr().err
    tokenizer = transformers.AutoTokenizer.from_pretrained(MINILM)
    model = transformers.AutoModel.from_pretrained(MINILM).eval()
    for text, found in zip(TEXTS, features, strict=True):
        with torch.no_grad():
            tokens = model(**tokenizer(text, truncation=True, max_length=256, return_tensors="pt"))
        mean = tokens.last_hidden_state[0].mean(dim=0)
        assert found == pytest.approx((mean / mean.norm()).numpy(), abs=1e-5)


def test_the_missing_extra_is_named(monkeypatch):
    _load.cache_clear()
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    with pytest.raises(InputError, match=r"pip install sentence-transformers"):
        text_encoder(MINILM, "cpu").load()


def test_a_folder_without_a_model(tmp_path):
    pytest.importorskip("sentence_transformers")
    with pytest.raises(InputError, match="Cannot load the encoder"):
        text_encoder(str(tmp_path), "cpu").load()
