"""Reduces logits, on their device, to what a search needs: entropy and the likeliest tokens."""

import torch

from gov.backends.sampling import TOP, Distribution

BLOCK = 64  # tokens
FLOOR = -70  # keeps a banned token's 0 * -inf, and slow subnormal numbers, out of the sum
_CPU_ROWS = 4  # at a time, so that the passes over a vocabulary stay in the cache


def summarise(logits: torch.Tensor) -> list[Distribution]:
    """Return each row's distribution. The logits stay on their device."""
    if not len(logits):
        return []
    parts = logits.split(_CPU_ROWS if logits.device.type == "cpu" else len(logits))
    return distributions(torch.cat([tabulate(part) for part in parts]))


def distributions(rows: torch.Tensor) -> list[Distribution]:
    """Return the rows of `tabulate` as distributions on the host."""
    # In numpy's memory: long-lived blocks of torch's would pin the freed logits around them.
    table = rows.cpu().numpy().copy()
    top = table.shape[1] // 2
    ids = table[:, 1 + top :].astype("int32")
    return list(map(Distribution, table[:, 0].tolist(), ids, table[:, 1 : 1 + top]))


def tabulate(logits: torch.Tensor) -> torch.Tensor:
    """Return each row's entropy, top log-probabilities and their ids, in float32."""
    logprobs = logits.float().log_softmax(-1).clamp_(min=FLOOR)
    entropy = -(logprobs.exp() * logprobs).sum(-1, keepdim=True)
    if logits.shape[-1] % BLOCK or logits.shape[-1] < BLOCK * TOP:
        top, ids = logprobs.topk(min(TOP, logits.shape[-1]))
    else:  # the best tokens lie in the blocks with the best maxima, which are far quicker to find
        blocks = logprobs.unflatten(-1, (-1, BLOCK)).amax(-1).topk(TOP).indices
        near = (blocks[..., None] * BLOCK + torch.arange(BLOCK, device=logits.device)).flatten(1)
        top, chosen = logprobs.gather(1, near).topk(TOP)
        ids = near.gather(1, chosen)
    return torch.cat([entropy, top, ids.float()], 1)
