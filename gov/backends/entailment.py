"""A cross-encoder that says how likely one text is to entail another."""

import functools
from collections.abc import Sequence
from typing import Any

import torch

from gov.backends import hub
from gov.backends.devices import choose_device
from gov.errors import InputError

_BATCH, _WINDOW, _REMEMBERED = 16, 256, 16_384  # pairs, tokens a pair, pairs
# Vocabularies list common pieces first. Beyond this rank, whole words are mostly names and foreign.
_COMMON = 40_000

locate = functools.lru_cache(maxsize=2)(hub.locate)


class Entailment:
    """Remembers its latest answers, because a search meets the same pairs again."""

    def __init__(self, name: str, device: torch.device) -> None:
        from transformers import AutoModelForSequenceClassification

        self._tokenizer = hub.load_tokenizer(locate(name)).backend_tokenizer
        self._tokenizer.no_truncation()
        self._tokenizer.no_padding()
        loader, options = AutoModelForSequenceClassification, {"use_safetensors": True}
        self._model = hub.load(loader.from_pretrained, locate(name), **options).to(device)
        labels = {label.lower(): at for at, label in self._model.config.id2label.items()}
        if "entailment" not in labels:
            raise InputError(f"{name} is no entailment model: its labels are {', '.join(labels)}")
        self._label, self._known = labels["entailment"], dict[tuple[str, str], float]()
        if device.type == "cpu":
            from gov.backends.local.cpu.encoders import pack_encoder

            pack_encoder(self._model)

    def knows(self, word: str) -> bool:
        """Return whether the word is a common one in the language that the model was trained on."""
        encodings = (
            self._tokenizer.encode(w, add_special_tokens=False) for w in (word, word.title())
        )
        return any(len(each.ids) == 1 and each.ids[0] < _COMMON for each in encodings)

    def __call__(self, pairs: Sequence[tuple[str, str]]) -> list[float]:
        """Return the chance that each premise entails its hypothesis; 0 if they are too long."""
        known = self._known = self._known if len(self._known) < _REMEMBERED else {}
        new = {pair: self._tokenizer.encode(*pair) for pair in pairs if pair not in known}
        fitting = sorted((p for p in new if len(new[p]) <= _WINDOW), key=lambda p: len(new[p]))
        for start in range(0, len(fitting), _BATCH):
            batch = fitting[start : start + _BATCH]
            known.update(zip(batch, self._chances([new[pair] for pair in batch]), strict=True))
        return [known.get(pair, 0.0) for pair in pairs]

    @torch.inference_mode()
    def _chances(self, encodings: list[Any]) -> list[float]:
        for encoding in encodings:
            encoding.pad(len(encodings[-1]), pad_id=self._model.config.pad_token_id or 0)
        rows = [[each.ids, each.attention_mask, each.type_ids] for each in encodings]
        ids, mask, types = torch.tensor(rows, device=self._model.device).unbind(1)
        logits = self._model(input_ids=ids, attention_mask=mask, token_type_ids=types).logits
        chances: list[float] = logits.float().softmax(-1)[:, self._label].tolist()
        return chances


def load_entailment(name: str, device: str) -> Entailment:
    """Return the model, which is loaded once for each device."""
    return _load(name, choose_device(device))


_load = functools.lru_cache(maxsize=2)(Entailment)
