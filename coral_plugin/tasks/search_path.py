"""The folders that an evaluator puts on `sys.path`, read from its source without running it."""

import ast
import contextlib
import os
import warnings
from collections.abc import Callable
from pathlib import Path

_ADDS_A_FOLDER = ("path.insert", "path.append", "path.extend", "addsitedir")
_MODULES = ("os", "os.path", "osp", "path", "pathlib", "Path", "pathlib.Path")
_PATH_FUNCTIONS: dict[str, Callable[..., str]] = {
    **dict.fromkeys(("join", "joinpath", "Path", "str", "fspath", "as_posix"), os.path.join),
    **dict.fromkeys(("abspath", "absolute"), os.path.abspath),
    **dict.fromkeys(("realpath", "resolve"), os.path.realpath),
    **dict.fromkeys(("getcwd", "cwd"), os.getcwd),
    "dirname": os.path.dirname,
    "normpath": os.path.normpath,
    "expanduser": os.path.expanduser,
}

Assigned = dict[str, ast.expr]


def folders_added_by(source: Path) -> list[Path]:
    """Those that exist, and whose paths are made of `__file__`, literal texts and the usual path functions."""
    try:
        with warnings.catch_warnings(action="ignore"):
            nodes = list(ast.walk(ast.parse(source.read_bytes())))
    except (SyntaxError, ValueError):
        return []  # Loading it will say what is wrong.
    assigned: Assigned = {"__file__": ast.Constant(str(source))}
    added: list[ast.expr] = []
    for node in nodes:
        match node:
            case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(ast.Name(name), _, ast.expr() as value):
                assigned.setdefault(name, value)
            case ast.Call(function, [*_, last]) if ast.unparse(function).endswith(_ADDS_A_FOLDER):
                added += last.elts if isinstance(last, ast.List | ast.Tuple) else [last]
    folders = []
    for expression in added:
        with contextlib.suppress(LookupError, TypeError, RecursionError):
            folders.append(Path(os.path.abspath(_path(expression, assigned))))
    return [folder for folder in dict.fromkeys(folders) if os.path.isdir(folder)]


def _path(node: ast.expr, assigned: Assigned) -> str:
    """Raises LookupError where only running the code would tell."""
    match node:
        case ast.Constant(str(text)):
            return text
        case ast.Name(name):
            return _path(assigned[name], assigned)
        case ast.BinOp(left, ast.Div(), right):
            return os.path.join(_path(left, assigned), _path(right, assigned))
        case ast.BinOp(left, ast.Add(), right):
            return _path(left, assigned) + _path(right, assigned)
        case ast.JoinedStr(parts):
            return "".join(_path(part, assigned) for part in parts)
        case ast.FormattedValue(inner):
            return _path(inner, assigned)
        case ast.Attribute(inner, "parent"):
            return str(Path(_path(inner, assigned)).parent)
        case ast.Subscript(ast.Attribute(inner, "parents"), ast.Constant(int(level))):
            return str(Path(_path(inner, assigned)).parents[level])
        case ast.Call(ast.Attribute(owner, name), given) if ast.unparse(owner) not in _MODULES:
            return _PATH_FUNCTIONS[name](*(_path(each, assigned) for each in (owner, *given)))
        case ast.Call(ast.Attribute(_, name) | ast.Name(name), given):
            return _PATH_FUNCTIONS[name](*(_path(each, assigned) for each in given))
    raise LookupError
