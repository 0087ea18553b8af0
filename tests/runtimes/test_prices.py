import pytest

from coral_plugin.config.settings import Price
from coral_plugin.core.records import Usage
from coral_plugin.runtimes.prices import cost_of, is_priced


def used(model, cost=None):
    return Usage(model, 1000, 100, cache_read_tokens=10_000, cache_write_tokens=2000, cost_usd=cost)


def test_an_override_beats_the_runtime_which_beats_the_list():
    own = {"GPT-4o": Price(input=1, output=10, cache_read=0, cache_write=2)}
    assert cost_of(used("gpt-4o", 7.0), own) == pytest.approx(0.001 + 0.001 + 0.004)
    assert cost_of(used("gpt-4o", 7.0), {}) == 7.0


def test_cached_tokens_cost_as_input_unless_priced():
    assert cost_of(used("mine"), {"mine": Price(input=1, output=0)}) == pytest.approx(0.013)


@pytest.mark.parametrize("name", ["claude-sonnet-4-5", "anthropic/claude-sonnet-4-5", "Claude-Sonnet-4-5"])
def test_each_kind_of_token_is_charged_once_at_its_listed_price(name):
    assert cost_of(used(name), {}) == pytest.approx((1000 * 3 + 100 * 15 + 10_000 * 0.3 + 2000 * 3.75) / 1e6)


@pytest.mark.parametrize("name", ["gpt-4o", "models/gemini-2.5-flash", "meta-llama/llama-3.3-70b-instruct"])
def test_names_as_endpoints_spell_them(name):
    assert is_priced(name, {})


@pytest.mark.parametrize(
    "name", ["", "my-model", "ollama/gpt-4o", "/", "google/gemma-3", "github-copilot/gpt-4o"]
)
def test_unknown_is_never_zero(name):
    assert cost_of(used(name), {}) is None
    assert not is_priced(name, {})


def test_the_user_can_call_a_model_free():
    free = {"local": Price(input=0, output=0)}
    assert is_priced("local", free)
    assert cost_of(used("local"), free) == 0
