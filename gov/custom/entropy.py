"""Entropy from what other libraries return."""

import math
from collections.abc import Iterable, Mapping
from statistics import fmean
from typing import Any

import numpy as np

from gov.backends.sampling import head_entropy
from gov.backends.tokenizer import end_ids
from gov.errors import InputError


def entropy_of_generate(output: Any, eos_token_id: int | Iterable[int] | None) -> list[float]:
    """Return each sequence's mean token entropy in nats, up to and with its first end token.

    `output` is from `generate(..., output_logits=True, return_dict_in_generate=True)`. Its
    `scores` will not do: temperature and top-k have changed them.
    """
    import torch

    from gov.backends.local.entropy import summarise

    if not (logits := getattr(output, "logits", None)):
        raise InputError("call generate with output_logits=True and return_dict_in_generate=True")
    if getattr(output, "beam_indices", None) is not None:
        raise InputError("beam search reorders its logits: sample, or decode greedily")
    ends = list(end_ids([eos_token_id]))
    tokens = output.sequences[:, -len(logits) :].cpu()
    ended = torch.isin(tokens, torch.tensor(ends, dtype=tokens.dtype)).numpy()
    alive = ended.cumsum(1) - ended == 0  # what follows an end token is padding
    table = np.array([[source.entropy for source in summarise(step.detach())] for step in logits]).T
    return [_mean(row[own].tolist()) for row, own in zip(table, alive, strict=True)]


def entropy_of_logprobs(choice: Any) -> float:
    """Return the mean token entropy in nats of an OpenAI-style choice, or of its `logprobs`.

    Both the chat and the completions shape are read, as objects or as dicts. The mass outside
    the top log-probabilities counts as one more token, so this is a lower bound.
    """
    logprobs = _field(choice, "logprobs") or choice
    if content := _field(logprobs, "content"):
        tops = [_field(token, "top_logprobs") or () for token in content]
        heads = [[_field(entry, "logprob") for entry in top] for top in tops]
    else:
        heads = [list(top.values()) for top in _field(logprobs, "top_logprobs") or () if top]
    if not heads or min(map(len, heads)) < 2:
        raise InputError("there are no top log-probabilities here: ask for 2 or more, best 20")
    # Some servers write null for a token that cannot occur.
    arrays = [np.array([-100 if p is None else p for p in head], float) for head in heads]
    if any(not 0 < np.exp(head).sum() <= 1.05 for head in arrays):
        raise InputError("these log-probabilities are not those of a distribution")
    return _mean([head_entropy(head.clip(min=-100)) for head in arrays])


def _field(record: Any, name: str) -> Any:
    return record.get(name) if isinstance(record, Mapping) else getattr(record, name, None)


def _mean(entropies: list[float]) -> float:
    if not math.isfinite(mean := fmean(entropies)):
        raise InputError("the model gave NaN logits")
    return mean
