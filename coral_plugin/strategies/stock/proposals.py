"""Answers one of OpenEvolve's prompts, with a model or with the tuner."""

import re
import threading
from collections.abc import Generator
from dataclasses import dataclass, replace

from coral_plugin.core.errors import CoralError
from coral_plugin.core.models import Profile
from coral_plugin.runtimes.base import Ended, Event, Runtime, Spent
from coral_plugin.runtimes.conversation import for_request, user
from coral_plugin.runtimes.endpoint import Endpoint, Fault, request_for
from coral_plugin.runtimes.retries import REQUEST_SECONDS, Retrier

TUNER_PATTERN = "\0(.*)\0(.*)\0"
"""A whole program and its replacement. Any printable markers could be lines of the program."""
_ENDPOINT_RUNTIMES = ("api", "opencode")
_STOCK_TEMPERATURE, _STOCK_MAX_TOKENS = 0.7, 4096
_CODE = re.compile(r"<<<<<<< SEARCH.*?>>>>>>> REPLACE|```.*?```|\0.*\0", re.DOTALL)


@dataclass(frozen=True)
class Question:
    system: str
    prompt: str
    parent: str
    """The program to improve."""


Answering = Generator[Event, None, str | Ended]


def can_propose(runtime: Runtime) -> bool:
    return runtime.uses_model or runtime.name == "tuner"


def propose(
    runtime: Runtime, profile: Profile, question: Question, suffix: str, seed: int, stopped: threading.Event
) -> Answering:
    """The reply, or why there is none. What it spends on the way is yielded."""
    if runtime.name == "tuner":
        return _mutation(question.parent, suffix, seed)
    if runtime.name in _ENDPOINT_RUNTIMES:
        return (yield from _completion(profile, question, seed, stopped))
    try:
        seconds = max(profile.model.timeout or 0, REQUEST_SECONDS)
        text, usage = runtime.ask(profile, question.system, question.prompt, seconds)
    except CoralError as error:
        return Ended("failed", str(error))
    yield Spent(usage)
    return text


def _mutation(source: str, suffix: str, seed: int) -> str | Ended:
    from coral_plugin.runtimes.tuner.search import NothingToTune, mutate

    try:
        return f"Mutate the constants\0{source}\0{mutate(source, suffix, seed)}\0"
    except NothingToTune:
        return Ended(
            "fatal", "The tuner found no numeric constant to change in the program. Configure a model."
        )


def _completion(profile: Profile, question: Question, seed: int, stopped: threading.Event) -> Answering:
    model = profile.model
    temperature = _STOCK_TEMPERATURE if model.temperature is None else model.temperature
    model = replace(model, temperature=temperature, max_tokens=model.max_tokens or _STOCK_MAX_TOKENS)
    request = request_for(model, for_request(question.system, [user(question.prompt)]), seed=seed)
    with Endpoint(model, stopped) as endpoint:
        try:
            reply = yield from Retrier(endpoint, model.timeout, stopped).request(request)
        except Fault as refusal:
            return Ended("failed", str(refusal))
    return reply if isinstance(reply, Ended) else reply.text


def title_of(reply: str) -> str:
    """What the model said around its code."""
    return _CODE.sub(" ", reply).strip() or "No description"
