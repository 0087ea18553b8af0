import pytest

from support.model_server import KEY, ModelServer


@pytest.fixture
def server():
    with ModelServer() as server:
        yield server


@pytest.fixture
def model_config(server):
    return f"""
    llm: {{primary_model: scripted, api_base: "{server.api_base}", api_key: {KEY}}}
    coral:
      prices: {{scripted: {{input: 1, output: 10}}}}
    """
