"""Learns from the engine's own passes what a pass of n tokens costs."""

import math

_SCALES = (1, 1 / 16, 1 / 8, 1 / 4, 1 / 2, 2, 4)  # of the first knee: the curves to choose among
_MEMORY = 0.98  # how much of its error a curve keeps from one comparison to the next
_OUTLIER = 0.7  # the largest error that one comparison counts, as a logarithm
_MARGIN = 1.5  # by which another curve's error must be lower, so that noise changes nothing


class PassCost:
    """A pass reads the weights once and computes each token, and the two overlap.

    Its time is thus near hypot(knee, tokens): flat up to `knee` tokens, and then linear. Only the
    ratio of consecutive passes' times is used, so a change in the machine's load does not mislead.
    """

    def __init__(self, knee: float) -> None:
        self.knee = knee
        self._errors = {knee * scale: 0.0 for scale in _SCALES}
        self._last: tuple[int, float] | None = None

    def marginal(self, tokens: int) -> float:
        """Return the share by which one more token lengthens a pass of `tokens`."""
        return math.hypot(self.knee, tokens + 1) / math.hypot(self.knee, tokens) - 1

    def observe(self, tokens: int, seconds: float) -> None:
        last, self._last = self._last, (tokens, seconds)
        if last is None or last[0] == tokens:
            return
        for knee, error in self._errors.items():
            expected = last[1] * math.hypot(knee, tokens) / math.hypot(knee, last[0])
            self._errors[knee] = _MEMORY * error + min(abs(math.log(seconds / expected)), _OUTLIER)
        best = min(self._errors, key=self._errors.__getitem__)
        if self._errors[best] + _MARGIN < self._errors[self.knee]:
            self.knee = best
