"""Everything that a run needs before it starts, checked."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

from coral_plugin.config.endpoint import secret_headers
from coral_plugin.config.settings import Settings
from coral_plugin.core.errors import UserError
from coral_plugin.core.frozen import Frozen
from coral_plugin.core.models import Profile
from coral_plugin.core.records import Tree, Usage
from coral_plugin.core.task import Task
from coral_plugin.plugins.registry import Plugins, pick
from coral_plugin.runtimes import prices
from coral_plugin.runtimes.base import Runtime
from coral_plugin.sandbox import landlock
from coral_plugin.sandbox.environment import Redactor, secret_values


@dataclass(frozen=True)
class Plan:
    task: Task
    settings: Settings
    profiles: tuple[Profile, ...]
    """One for each seat."""
    plugins: Plugins
    hidden: tuple[str, ...] = ()
    """Paths beyond the grader's that agents may not read, such as a config with a key in it."""
    openevolve: dict[str, Any] = field(default_factory=dict)
    """What the run keeps of OpenEvolve's side: its config's path, its flags and its checkpoint settings."""
    choose: Callable[[str | None, str | None], Profile] | None = field(default=None, repr=False)
    config_keys: frozenset[str] = field(default=frozenset(), repr=False)
    """Every key in the config, whether or not a seat uses it."""
    judges: tuple[Profile, ...] = ()
    """The models that judge each attempt, if any do."""

    def profile_for(self, runtime: str | None = None, model: str | None = None) -> Profile:
        """A profile beside the seats', with the address and the key that the config gives for that model."""
        if self.choose is None:
            raise UserError("This plan has no config to choose a model from.")
        return self.choose(runtime, model)

    def verifier(self, name: str) -> Any:
        """The subclass of Verifier that a plugin offers under this name."""
        return pick(self.plugins.verifiers(), name, "verifier")

    def cost_of(self, usage: Usage) -> float | None:
        """In dollars, or None where the price is unknown."""
        return prices.cost_of(usage, self.settings.prices)

    def runtime(self, profile: Profile) -> Runtime:
        return pick(self.plugins.runtimes(), profile.runtime, "runtime")

    @property
    def frozen(self) -> Frozen:
        return Frozen.of(self.task.grader, self.settings.grader.model_dump())

    @property
    def keys(self) -> set[str]:
        models = [profile.model for profile in (*self.profiles, *self.judges)]
        keys = {key for model in models for key in (model.api_key, *secret_headers(model.headers)) if key}
        return keys | self.config_keys

    def redactor(self) -> Redactor:
        return Redactor(self.keys | secret_values())

    def check_holds_no_key(self, seed: Tree) -> None:
        redactor = self.redactor()
        for name, file in seed.items():
            if redactor.found_in(file.content):
                raise UserError(
                    f"The seed's {name} holds a key from your environment. Take it out, or .gitignore it."
                )

    @property
    def can_confine(self) -> bool:
        return self.settings.sandbox != "off" and landlock.abi() > 0

    def check_confined(self, runtime: Runtime) -> None:
        if self.settings.sandbox == "require" and runtime.launches and not runtime.confined:
            raise UserError(
                f"`sandbox: require` is set, and the {runtime.name} runtime does not confine its agents. Have it "
                "start them with `launch.confine`, choose another runtime, or use `sandbox: auto`."
            )

    def can_price(self, profile: Profile) -> bool:
        runtime, name = self.runtime(profile), profile.model.name
        if not runtime.uses_model or runtime.reports_cost:
            return True
        return bool(name) and prices.is_priced(name, self.settings.prices)

    def check(self, profiles: Iterable[Profile]) -> None:
        """Raise UserError if one of these agents could not start, or could not be held to the cost cap."""
        for profile in dict.fromkeys(profiles):
            runtime = self.runtime(profile)
            runtime.check(profile)
            if self.settings.max_cost is None:
                continue
            if not runtime.counts_all_spend:
                raise UserError(
                    f"--max-cost cannot hold with the {runtime.name} runtime, which does not report all that it "
                    "spends. Limit the run with --iterations or --max-time instead."
                )
            name = profile.model.name
            if not self.can_price(profile):
                if not name:
                    raise UserError(
                        f"--max-cost needs to know the {runtime.name} runtime's model. Name it with --model."
                    )
                raise UserError(
                    f"--max-cost needs the price of '{name}', which is unknown. Give dollars for a million tokens: "
                    f"--set 'prices={{\"{name}\": {{input: 1, output: 4}}}}'."
                )
