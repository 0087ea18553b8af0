"""Reads YAML as people write it."""

import re
from pathlib import Path
from typing import Any

import yaml

from coral_plugin.core.errors import UserError
from coral_plugin.core.text import one_line

MAX_BYTES = 1 << 20


class _Loader(yaml.SafeLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode) and key.value != "<<":
                if key.value in seen and self.strict:
                    raise yaml.MarkedYAMLError(
                        problem=f"'{key.value}' is given twice", problem_mark=key.start_mark
                    )
                seen.add(key.value)
        return super().construct_mapping(node, deep)

    strict = True


class _LastWinsLoader(_Loader):
    strict = False


# YAML 1.1 reads `1e-3` as text.
_Loader.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"^[-+]?(\d+\.?\d*|\.\d+)[eE][-+]?\d+$"), list("-+.0123456789")
)


def parse_value(text: str) -> Any:
    """A value typed on the command line. What is not YAML is text."""
    try:
        value = yaml.load(text, _Loader)
    except yaml.YAMLError:
        return text
    is_prose = isinstance(value, dict | list | str) and not text.lstrip().startswith(("{", "[", "'", '"'))
    return text if is_prose else value


def read_yaml(path: Path, *, last_key_wins: bool = False) -> dict[str, Any]:
    """The file's top-level mapping. An empty file is an empty mapping."""
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise UserError(f"{path} is larger than 1 MB, so it is not a settings file.")
        data = yaml.load(content, _LastWinsLoader if last_key_wins else _Loader)
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}.") from error
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise UserError(f"{path}{line}: {error.problem}. Mend the YAML there.") from error
    except yaml.YAMLError as error:
        raise UserError(
            f"{path} is not UTF-8 text ({one_line(str(error), 80)}). Save it as UTF-8."
        ) from error
    if data is not None and not isinstance(data, dict):
        raise UserError(f"{path} must hold `key: value` lines at its top level.")
    return data or {}


def merged(base: dict[str, Any], over: dict[str, Any]) -> dict[str, Any]:
    """`over` on top of `base`, section by section."""
    result = dict(base)
    for key, value in over.items():
        if isinstance(result.get(key), dict) and (value is None or isinstance(value, dict)):
            result[key] = merged(result[key], value or {})
        else:
            result[key] = value
    return result
