import pytest

from gov.answers import equivalent
from gov.search.sampler import Draft
from gov.search.vote import Vote, chances, tally


def vote(answer, *figures):
    return Vote(Draft(answer=answer), *figures)


def shares(*votes):
    return {each.answer: chance for each, chance in chances(votes, equivalent)}


def test_one_vote_has_the_chance_of_its_own_odds():
    assert shares(vote("7", 3)) == {"7": 0.75}


def test_agreement_multiplies_the_summed_odds():
    # Scores: (1 + 2) * 2 = 6 and 4 * 1 = 4, beside 1 for "none of these".
    found = shares(vote("4", 4), vote("0.5", 1), vote("1/2", 2), vote(None, 9))
    assert found == pytest.approx({"0.5": 6 / 11, "4": 4 / 11})
    assert list(found) == ["0.5", "4"]


def test_a_vote_that_stands_for_two_samples_counts_as_two():
    assert shares(vote("7", 1.5, 2)) == shares(vote("7", 1.5), vote("7", 1.5))


def test_a_tie_goes_to_the_earliest_and_the_best_draft_is_the_heaviest():
    votes = [vote("1", 1), vote("2", 3), vote("1.0", 2)]
    first, second = tally(votes, equivalent)
    assert (first.answer, second.answer, first.best) == ("1", "2", votes[2].draft)


def test_different_units_are_different_answers():
    assert len(shares(vote("50 cents"), vote("$50"))) == 2
