"""How the user's own Claude Code reaches its model. Nothing else of their settings is taken."""

import json
import os
import re
import sys
from dataclasses import dataclass, field
from pathlib import Path

from coral_plugin.core.errors import UserError
from coral_plugin.core.models import Model
from coral_plugin.runtimes.json_process import Json
from coral_plugin.runtimes.program_session import named_key

MEND = "Set ANTHROPIC_API_KEY, or log in with `claude auth login`."
_ACCESS = re.compile(
    r"ANTHROPIC_\w+|(HTTPS?|NO)_PROXY|NODE_EXTRA_CA_CERTS|API_TIMEOUT_MS|MAX_THINKING_TOKENS"
    r"|CLAUDE_CODE_(OAUTH_TOKEN|MAX_\w+|USE_\w+|SKIP_\w+_AUTH|CLIENT_\w+|DISABLE_\w+)",
    re.IGNORECASE,
)
_CLOUD = re.compile(r"(AWS|GOOGLE|AZURE|VERTEX|CLOUD_ML)_\w+")
_CLOUD_SWITCHES = ("CLAUDE_CODE_USE_BEDROCK", "CLAUDE_CODE_USE_VERTEX", "CLAUDE_CODE_USE_FOUNDRY")
_CLOUD_FOLDERS = (".aws", ".config/gcloud", ".azure")
_KEYS = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN")
_SETTINGS = ("model", "effortLevel", "apiKeyHelper", "awsAuthRefresh", "awsCredentialExport")


@dataclass(frozen=True)
class Login:
    env: dict[str, str] = field(repr=False)
    settings: Json
    secrets: list[str] = field(repr=False)
    private: list[Path]
    """Where credentials lie. The agent's tools are kept out."""
    readable: list[Path]
    subscription: Path | None
    """The folder in which the program renews a subscription's token, if that is the login in use."""


def find_login(model: Model) -> Login:
    custom = os.environ.get("CLAUDE_CONFIG_DIR", "")
    folder = Path(custom).absolute() if custom else Path.home() / ".claude"
    state = (folder if custom else Path.home()) / ".claude.json"
    theirs = _read(folder / "settings.json")
    settings = {name: theirs[name] for name in _SETTINGS if name in theirs}
    env = _variables(model, {**os.environ, **{k: str(v) for k, v in (theirs.get("env") or {}).items()}})
    cloud = [Path.home() / name for name in _CLOUD_FOLDERS if any(map(env.get, _CLOUD_SWITCHES))]
    tokens: Json = {}
    subscription = None
    if not (cloud or settings.get("apiKeyHelper") or any(map(env.get, _KEYS))):
        if model.api_base:
            raise UserError(
                f"Claude Code has no key for {model.api_base}, and a login is not sent there. "
                "Set ANTHROPIC_API_KEY, or name the key's variable in api_key_env."
            )
        tokens = _read(folder / ".credentials.json").get("claudeAiOauth") or {}
        if not tokens and (console_key := _read(state).get("primaryApiKey")):
            env["ANTHROPIC_API_KEY"] = console_key
        # On macOS the login is in the keychain, where only the program can look.
        elif tokens or (sys.platform == "darwin" and folder.is_dir()):
            subscription = folder
            env["CLAUDE_SECURESTORAGE_CONFIG_DIR"] = custom and str(folder)
        else:
            raise UserError(f"Claude Code has no key and no login. {MEND}")
    secrets = [*map(env.get, _KEYS), tokens.get("accessToken"), tokens.get("refreshToken")]
    readable = cloud + ([folder] if "apiKeyHelper" in settings else [])
    return Login(env, settings, list(filter(None, secrets)), [folder, state, *cloud], readable, subscription)


def _variables(model: Model, theirs: dict[str, str]) -> dict[str, str]:
    cloud = any(map(theirs.get, _CLOUD_SWITCHES))
    env = {k: v for k, v in theirs.items() if _ACCESS.fullmatch(k) or (cloud and _CLOUD.fullmatch(k))}
    if key := named_key(model):
        env = {name: value for name, value in env.items() if name not in _KEYS} | {"ANTHROPIC_API_KEY": key}
    if model.api_base:
        env["ANTHROPIC_BASE_URL"] = model.api_base.rstrip("/").removesuffix("/v1")
    return env


def _read(path: Path) -> Json:
    try:
        found = json.loads(path.read_bytes().strip() or b"{}")
    except FileNotFoundError:
        return {}
    except (OSError, ValueError) as error:
        raise UserError(f"Claude Code's {path} cannot be read ({error}). Mend or remove it.") from None
    return found if isinstance(found, dict) else {}
