import numpy as np
import pytest

from gov.backends.sampling import Distribution, Sampling, draw


@pytest.mark.parametrize(
    ("sampling", "shares"),
    [
        (Sampling(temperature=1), [0.9, 0.06, 0.04]),
        (Sampling(temperature=2), [0.681, 0.176, 0.143]),
        (Sampling(temperature=1, top_k=2), [0.9375, 0.0625, 0]),
        (Sampling(temperature=1, top_p=0.8), [1, 0, 0]),
    ],
)
def test_draws_follow_the_head(sampling, shares):
    source = Distribution(0.4, np.arange(3), np.log(np.float32([0.9, 0.06, 0.04])))
    drawn = [draw(source, sampling, 0, position) for position in range(10_000)]
    assert np.bincount(drawn, minlength=3) / 10_000 == pytest.approx(shares, abs=0.01)
