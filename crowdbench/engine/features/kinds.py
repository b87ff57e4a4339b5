"""The kinds of input. Each says how its raw items become numbers, and how they are fingerprinted."""

import zlib
from collections.abc import Sequence
from itertools import islice
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from crowdbench.core.settings.shared import DataSettings
from crowdbench.core.util.errors import InputError
from crowdbench.core.util.files import hash_arrays, hash_json
from crowdbench.engine.features.encoder import Encoder
from crowdbench.engine.features.feature_cache import cached_features, fresh_features
from crowdbench.engine.features.image_encoder import image_encoder
from crowdbench.engine.features.images import check_images_fit
from crowdbench.engine.features.mixed import unmix
from crowdbench.engine.features.text_encoder import DEFAULT_TEXT_ENCODER, text_encoder

KindName = Literal["features", "images", "texts"]


class InputKind:
    """Features: float arrays of shape (items, features), taken as they are."""

    name: KindName = "features"

    def effective(self, dataset: str, settings: DataSettings) -> DataSettings:
        """The settings with those that have no effect reset, so that they do not split identities."""
        if settings.inputs == "encoded":
            raise InputError(f"{dataset} has features, not images or texts, so there is nothing to encode.")
        return DataSettings(inputs=settings.inputs)

    def encoder_revision(self, settings: DataSettings) -> str:
        """Identifies the weights that the encoder's name stands for now. It is empty without an encoder."""
        encoder = self._encoder(settings, "cpu")
        return encoder.revision if encoder else ""

    def represent(
        self, raw: NDArray[Any], settings: DataSettings, device: str = "cpu", revision: str = ""
    ) -> NDArray[Any]:
        """Feature rows or uint8 images, not yet scaled. An encoder runs on `device`.

        Given an earlier `encoder_revision`, it uses those weights, or refuses if they are gone.
        """
        encoder = self._encoder(settings, device, revision)
        return fresh_features(raw, encoder) if encoder else self._unencoded(raw, settings)

    def represent_once(
        self, parts: Sequence[NDArray[Any]], settings: DataSettings, device: str
    ) -> list[NDArray[Any]]:
        """The same for each of `parts`, with an encoder's features taken from the cache and kept there."""
        encoder = self._encoder(settings, device)
        return (
            cached_features(parts, encoder) if encoder else [self._unencoded(raw, settings) for raw in parts]
        )

    def fingerprint(self, *parts: NDArray[Any] | None) -> str:
        return hash_arrays(*parts)

    def sketch(self, raw: NDArray[Any]) -> NDArray[Any]:
        """(items, at most 256) numbers that are alike for like items, and need no encoder."""
        rows = raw.reshape(len(raw), -1)
        return rows[:, :: rows.shape[1] // 256 + 1]

    def _encoder(self, settings: DataSettings, device: str, revision: str = "") -> Encoder | None:
        return None

    def _unencoded(self, raw: NDArray[Any], settings: DataSettings) -> NDArray[Any]:
        if not np.isfinite(raw).all():
            raise InputError(f"The inputs hold {(~np.isfinite(raw)).sum()} values that are NaN or infinite.")
        return raw


class _Images(InputKind):
    """uint8 arrays of shape (items, channels, height, width): resized, or put through a frozen encoder."""

    name = "images"

    def effective(self, dataset: str, settings: DataSettings) -> DataSettings:
        size = settings.image_size if settings.inputs == "raw" else None
        return (
            settings
            if settings.inputs == "encoded"
            else DataSettings(inputs=settings.inputs, image_size=size)
        )

    def _encoder(self, settings: DataSettings, device: str, revision: str = "") -> Encoder | None:
        if settings.inputs != "encoded":
            return None
        return image_encoder(settings.encoder, settings.image_size, device, settings.crop_size, revision)

    def _unencoded(self, raw: NDArray[Any], settings: DataSettings) -> NDArray[Any]:
        if settings.image_size and raw.shape[2:] != (settings.image_size,) * 2:
            import torch
            from torchvision.transforms.v2.functional import resize

            check_images_fit((*raw.shape[:2], settings.image_size, settings.image_size))
            return np.ascontiguousarray(resize(torch.tensor(raw), [settings.image_size] * 2).numpy())
        return raw


class _Texts(InputKind):
    """Flat arrays of `str`, or of records from `mix`. Each text is put through a frozen encoder."""

    name = "texts"

    def effective(self, dataset: str, settings: DataSettings) -> DataSettings:
        if settings.inputs == "prepared":
            return DataSettings(inputs="prepared")
        if settings.inputs == "raw" and "inputs" in settings.model_fields_set:
            raise InputError(f"{dataset} has texts, which need an encoder. Leave out data.inputs=raw.")
        return DataSettings(inputs="encoded", encoder=self._name(settings))

    def represent(
        self, raw: NDArray[Any], settings: DataSettings, device: str = "cpu", revision: str = ""
    ) -> NDArray[Any]:
        texts, numbers = unmix(raw)
        distinct, rows = _distinct(texts.T.ravel())
        features = super().represent(distinct, settings, device, revision)[rows]
        return np.hstack([*np.split(features, texts.shape[1]), numbers])

    def represent_once(
        self, parts: Sequence[NDArray[Any]], settings: DataSettings, device: str
    ) -> list[NDArray[Any]]:
        """A column of texts at a time, so that its features are found again beside any other columns."""
        pairs = [unmix(raw) for raw in parts]
        distinct, rows = zip(*(_distinct(column) for texts, _ in pairs for column in texts.T), strict=True)
        encoded = super().represent_once(distinct, settings, device)
        features = (column[index] for column, index in zip(encoded, rows, strict=True))
        return [np.hstack([*islice(features, texts.shape[1]), numbers]) for texts, numbers in pairs]

    def fingerprint(self, *parts: NDArray[Any] | None) -> str:
        def content(raw: NDArray[Any]) -> object:
            texts, numbers = unmix(raw)
            return [texts.tolist(), hash_arrays(numbers)] if raw.dtype.names else raw.tolist()

        return hash_json([None if raw is None else content(raw) for raw in parts])

    def sketch(self, raw: NDArray[Any]) -> NDArray[Any]:
        """Counts of words, hashed to 256 columns."""
        counts = np.zeros((len(raw), 256))
        for item, texts in enumerate(unmix(raw)[0]):
            for word in " ".join(texts).lower().split():
                counts[item, zlib.crc32(word.encode(errors="replace")) % 256] += 1
        return counts

    def _encoder(self, settings: DataSettings, device: str, revision: str = "") -> Encoder:
        return text_encoder(self._name(settings), device, revision)

    def _name(self, settings: DataSettings) -> str:
        # The setting's own default is a model of images.
        return DEFAULT_TEXT_ENCODER if settings.encoder == DataSettings().encoder else settings.encoder


def _distinct(texts: NDArray[Any]) -> tuple[NDArray[Any], list[int]]:
    """The different texts in order of appearance, and each text's index among them."""
    index: dict[str, int] = {}
    rows = [index.setdefault(text, len(index)) for text in texts.tolist()]
    return np.array(list(index), dtype=object), rows


KINDS: dict[KindName, InputKind] = {kind.name: kind for kind in (InputKind(), _Images(), _Texts())}


def kind_of(item_shape: tuple[int, ...]) -> InputKind:
    """The kind of an array whose single items have this shape."""
    return KINDS["texts" if not item_shape else "features" if len(item_shape) == 1 else "images"]
