"""What a request cost. An unknown price is None, never zero."""

from collections.abc import Iterator, Mapping

from coral_plugin.config.settings import Price
from coral_plugin.core.records import Usage

_MILLION = 1_000_000


def cost_of(usage: Usage, overrides: Mapping[str, Price]) -> float | None:
    """Dollars by the user's own price, else the runtime's figure, else the list bundled with genai-prices."""
    if price := _override(usage.model, overrides):
        return _at_price(usage, price)
    if usage.cost_usd is not None:
        return usage.cost_usd
    return _listed_cost(usage)


def is_priced(model_name: str | None, overrides: Mapping[str, Price]) -> bool:
    """Whether this model's tokens can be priced before any runtime has said what they cost."""
    return cost_of(Usage(model_name or "", input_tokens=1, output_tokens=1), overrides) is not None


def _override(model: str, overrides: Mapping[str, Price]) -> Price | None:
    alike = (price for name, price in overrides.items() if name.casefold() == model.casefold())
    return overrides.get(model) or next(alike, None)


def _at_price(usage: Usage, price: Price) -> float:
    cache_read = price.input if price.cache_read is None else price.cache_read
    cache_write = price.input if price.cache_write is None else price.cache_write
    return (
        usage.input_tokens * price.input
        + usage.output_tokens * price.output
        + usage.cache_read_tokens * cache_read
        + usage.cache_write_tokens * cache_write
    ) / _MILLION


def _listed_cost(usage: Usage) -> float | None:
    import genai_prices

    # There, cached tokens are a part of the input.
    tokens = genai_prices.Usage(
        input_tokens=usage.tokens - usage.output_tokens,
        output_tokens=usage.output_tokens,
        cache_read_tokens=usage.cache_read_tokens,
        cache_write_tokens=usage.cache_write_tokens,
    )
    for provider, model in _listings(usage.model):
        try:
            cost = float(genai_prices.calc_price(tokens, model, provider_id=provider).total_price)
        except LookupError:
            continue
        # A listed zero is one host's free tier or a missing figure, and the user's host may well charge.
        if cost or not usage.tokens or model.endswith(":free"):
            return cost
    return None


def _listings(name: str) -> Iterator[tuple[str | None, str]]:
    """The providers and names under which a model may be listed."""
    name = name.removeprefix("models/")
    provider, slash, model = name.partition("/")
    if not slash:
        yield None, name
        return
    if not name.endswith(":free"):
        yield provider, model
    yield "openrouter", name
