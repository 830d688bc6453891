import sys
from itertools import pairwise

from hypothesis import given, settings
from hypothesis import strategies as st

from modstream.cost import text_costs, within_budget
from modstream.text.folding import fold
from modstream.text.normalize import Normalizer

seeded = settings(derandomize=True, deadline=None)


def test_a_text_costs_its_folded_characters_and_two_markers():
    texts = ["", "你好，", "㍿㍿", "", "a\udc00", "ß…", chr(sys.maxunicode)]
    assert text_costs(texts).tolist() == [2, 5, 10, 2, 4, 7, 3]
    assert text_costs([]).tolist() == []


@seeded
@given(st.lists(st.text(st.characters() | st.sampled_from("㍿㈱ﬃ½⒇ﷺ🈀&#;"))))
def test_normalising_never_gives_more_characters_than_the_cost(texts):
    normalized = Normalizer(undisguise=True).many(texts)
    assert (text_costs(texts) >= [len(text) + 2 for text in normalized]).all()


@seeded
@given(st.lists(st.integers(0, 30)))
def test_runs_cover_everything_in_order_and_only_a_lone_cost_exceeds_the_budget(costs):
    runs = [costs[run] for run in within_budget(costs, 20)]
    assert [cost for run in runs for cost in run] == costs
    assert all(len(run) == 1 or sum(run) <= 20 for run in runs)
    assert all(sum(run) + later[0] > 20 for run, later in pairwise(runs))


def test_every_character_costs_at_least_what_it_folds_to():
    characters = [chr(code) for code in range(0x20000)]
    assert (text_costs(characters) >= [len(fold(each)) + 2 for each in characters]).all()
