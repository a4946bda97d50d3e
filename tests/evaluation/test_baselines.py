from math import comb

import numpy as np
import pytest

from gov.answers import equivalent
from gov.backends.protocol import Token
from gov.backends.sampling import Distribution
from gov.calibration.fitting import Labelled, fit
from gov.evaluation import statistics
from gov.evaluation.baselines.voting import (
    AdaptiveConsistency,
    DeepConf,
    SelfConsistency,
)
from gov.evaluation.statistics import Curve
from gov.kinds.number import SIGNALS
from gov.search.sampler import Draft
from gov.search.vote import tally


class Scripted:
    """Samples with given answers and, optionally, token confidences."""

    def __init__(self, answers, confidences=None):
        self.answers, self.confidences, self.taken = answers, confidences or {}, []

    def take(self, position, until=None):
        yield from ()
        source = Distribution(0.0, np.zeros(1), np.array([-self.confidences.get(position, 5.0)]))
        tokens = (Token(0, "x", source),) * 40
        cut = next((n for n in range(1, 40) if until and until("", tokens[:n])), None)
        self.taken.append(cut or 40)
        return Draft(
            tokens[:cut], not cut, paused=bool(cut), answer=None if cut else self.answers[position]
        )


def vote(rule, samples):
    search = rule.votes(samples, lambda draft: 1.0, equivalent)
    with pytest.raises(StopIteration) as finished:
        next(search)
    tallies = tally(finished.value.value, equivalent)
    return tallies[0].answer if tallies else None


def test_self_consistency_pools_spellings_and_ignores_the_answerless():
    assert (
        vote(SelfConsistency(samples=6), Scripted([None, None, None, "7", "0.5", "1/2"])) == "0.5"
    )
    assert vote(SelfConsistency(samples=1), Scripted([None])) is None


@pytest.mark.parametrize(("against", "taken"), [(0, 4), (1, 7), (2, 10), (7, 16)])
def test_adaptive_consistency_stops_at_4_0_and_6_1_and_8_2(against, taken):
    samples = Scripted(["1", "2"] * against + ["1"] * 16)
    assert (vote(AdaptiveConsistency(), samples), len(samples.taken)) == ("1", taken)


def test_the_stopping_rule_is_the_beta_tail():
    for first in range(20):
        for second in range(first + 1):
            tail = sum(comb(first + second + 1, k) for k in range(first + 1)) / 2 ** (
                first + second + 1
            )
            for level in (0.8, 0.9, 0.95):
                stops = AdaptiveConsistency(confidence=level).stops(first, second)
                assert stops == (tail >= level and first + second >= 2)


def test_deepconf_filters_and_cuts_weak_traces():
    samples = Scripted([*"1123", "1", "3"], {0: 1.0, 1: 1.0, 2: 6.0, 3: 5.0, 4: 2.0, 5: 7.0})
    assert vote(DeepConf(samples=6), samples) == "3"
    assert samples.taken == [40, 40, 40, 40, 32, 40]
    agreed = Scripted("7" * 16)
    assert (vote(DeepConf(), agreed), len(agreed.taken)) == ("7", 4)


def curve(*points):
    correct = [np.arange(400) < 400 * accuracy for accuracy, _ in points]
    return Curve(np.array(correct, float), np.array([np.full(400, tokens) for _, tokens in points]))


def test_tokens_at_equal_accuracy_are_interpolated_in_logs():
    ours, theirs = curve((0.6, 100)), curve((0.5, 100), (0.7, 900))
    ratio = statistics.token_ratio(ours, [theirs, curve((0.5, 500), (0.7, 5000))], ours.correct[0])
    assert ratio.value == pytest.approx(3)
    assert 2 < ratio.low < 3 < ratio.high < 4.5
    assert statistics.gain_at_equal_tokens(curve((0.65, 300)), [theirs]).value == pytest.approx(
        0.05
    )
    assert statistics.token_ratio(ours, [curve((0.3, 50))], ours.correct[0]) is None


def test_intervals():
    assert statistics.accuracy(np.arange(100) < 50) == pytest.approx(
        (0.5, 0.4038, 0.5962), abs=1e-4
    )
    same = (np.arange(100) % 2).astype(float)
    assert statistics.paired_difference(same, same) == (0, 0, 0)


@pytest.mark.parametrize("signal", [0, 3])
def test_calibration_tells_a_useful_signal_from_noise(signal):
    random, drafts = np.random.default_rng(1), []
    for problem in range(300):
        right = random.random() < 0.5
        doubt = 5 + random.normal() - signal * right
        nats, signals = (
            [random.random(), doubt, random.random()],
            dict(zip(SIGNALS, [doubt, *random.random(5)], strict=False)),
        )
        drafts.append(Labelled(problem, True, right, nats, signals))
    calibration, figures = fit(drafts)
    assert figures["entropy_is_useful"] == bool(calibration.weights) == bool(signal)
    if signal:
        assert (calibration.estimator, calibration.weights["claim_entropy"] < 0) == ("sum", True)
        assert figures["executed_wrong"] < 0.15 * figures["executed"]


def test_a_point_above_the_target_is_charged_all_its_tokens():
    theirs, target = curve((0.5, 100), (0.7, 900)), curve((0.6, 1)).correct[0]
    assert statistics.token_ratio(curve((0.8, 150)), [theirs], target).value == pytest.approx(2)
