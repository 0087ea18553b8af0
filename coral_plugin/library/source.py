"""A function or a class as a program that runs by itself, with the imports, constants and helpers that it uses."""

import __future__

import ast
import builtins
import inspect
import linecache
import symtable
import sys
import textwrap
from types import FunctionType, ModuleType
from typing import Any

from coral_plugin.core.errors import UserError

_LONGEST_CONSTANT = 100_000
_POSTPONED = "from __future__ import annotations"


def source_of(thing: Any) -> str:
    if not isinstance(inspect.unwrap(thing), FunctionType | type) or thing.__name__ == "<lambda>":
        raise UserError(
            f"Give a function made with `def`, or a class, not {thing!r:.80}. Text goes to evolve_code."
        )
    text = _text_of(thing)
    needed = _definitions(thing, text, {thing.__name__})
    imports = sorted({line for line in needed if line.startswith(("import ", "from "))})
    if _postpones_annotations(thing):
        imports.insert(0, _POSTPONED)
    if "EVOLVE-BLOCK-START" not in text:
        text = f"# EVOLVE-BLOCK-START\n{text}\n# EVOLVE-BLOCK-END"
    return "\n\n\n".join(
        filter(None, ["\n".join(imports), *(part for part in needed if part not in imports), text])
    )


def _text_of(thing: Any) -> str:
    try:
        source = inspect.getsource(thing)
    except (OSError, TypeError) as error:
        if not (source := _class_in_a_cell(thing)):
            raise UserError(
                f"Python has no source for {thing.__name__}. Give its text to evolve_code."
            ) from error
    text = textwrap.dedent(source).strip("\n")
    if not text[:1].isspace():
        return text
    # A string or a comment at the margin has kept `dedent` from working.
    block = next(node for node in ast.walk(ast.parse(f"if True:\n{source}")) if isinstance(node, ast.If))
    return ast.unparse(block.body[0])


def _methods(thing: Any) -> list[FunctionType]:
    members = (inspect.unwrap(getattr(member, "__func__", member)) for member in vars(thing).values())
    return [member for member in members if isinstance(member, FunctionType)]


def _class_in_a_cell(thing: Any) -> str:
    """`inspect` cannot find a notebook's class, but its methods know their cell."""
    for method in _methods(thing) if isinstance(thing, type) else []:
        lines = linecache.getlines(method.__code__.co_filename)
        for node in ast.walk(ast.parse("".join(lines))):
            if isinstance(node, ast.ClassDef) and node.name == thing.__name__:
                first = min([node.lineno, *(each.lineno for each in node.decorator_list)])
                if first <= method.__code__.co_firstlineno <= (node.end_lineno or 0):
                    return "".join(lines[first - 1 : node.end_lineno])
    return ""


def _surroundings(thing: Any) -> dict[str, Any]:
    """What its names stand for."""
    known = dict(vars(sys.modules[thing.__module__])) if thing.__module__ in sys.modules else {}
    for function in _methods(thing) if isinstance(thing, type) else [inspect.unwrap(thing)]:
        if function.__module__ == thing.__module__:
            known |= function.__globals__ | dict(inspect.getclosurevars(function).nonlocals)
    return known


def _postpones_annotations(thing: Any) -> bool:
    return _surroundings(thing).get("annotations") is __future__.annotations


def _free_names(thing: Any, text: str, known: dict[str, Any]) -> list[str]:
    """By Python's own scopes, since one method's argument may have the name of another's constant."""
    try:
        top = symtable.symtable(
            f"{_POSTPONED}\n{text}" if _postpones_annotations(thing) else text, "", "exec"
        )
    except SyntaxError as error:
        raise UserError(f"{thing.__name__} cannot stand by itself: {error.msg}.") from error
    names = [symbol.get_name() for symbol in top.get_symbols() if symbol.is_referenced()]
    if lost := [name for name in names if name not in known and not hasattr(builtins, name)]:
        raise UserError(
            f"The definition of {thing.__name__} uses {lost[0]}, whose value Python has not kept. "
            "Write the value there, or define it at the top of the module."
        )
    scopes = list(top.get_children())
    for scope in scopes:
        scopes += scope.get_children()
        names += [symbol.get_name() for symbol in scope.get_symbols() if symbol.is_global()]
    # A dataclass looks up its annotations, even where they are postponed.
    fields = (node.annotation for node in ast.walk(ast.parse(text)) if isinstance(node, ast.AnnAssign))
    names += [node.id for field in fields for node in ast.walk(field) if isinstance(node, ast.Name)]
    return list(dict.fromkeys(names))


def _submodules(text: str, name: str, module: ModuleType) -> list[str]:
    """Those that the text reaches through a package, as in `xml.etree.ElementTree`."""
    paths = (ast.unparse(node) for node in ast.walk(ast.parse(text)) if isinstance(node, ast.Attribute))
    full = (module.__name__ + path.removeprefix(name) for path in paths if path.startswith(f"{name}."))
    return [path for path in full if getattr(sys.modules.get(path), "__name__", None) == path]


def _definitions(thing: Any, text: str, seen: set[str]) -> list[str]:
    """Each comes after what it needs."""
    known, found = _surroundings(thing), []
    for name in _free_names(thing, text, known):
        if isinstance(known.get(name), ModuleType):
            found += [f"import {path}" for path in _submodules(text, name, known[name])]
        if name in seen or name not in known:
            continue
        seen.add(name)
        value = known[name]
        home, own_name = (
            getattr(value, "__module__", None),
            getattr(value, "__name__", getattr(value, "_name", "")),
        )
        if isinstance(value, ModuleType):
            found.append(f"import {own_name}" + ("" if own_name == name else f" as {name}"))
        elif home == thing.__module__ and own_name == name:
            helper = _text_of(value)
            found += [*_definitions(value, helper, seen), helper]
        elif (
            home != thing.__module__
            and getattr(sys.modules.get(home or ""), str(own_name), None) is value is not None
        ):
            found.append(f"from {home} import {own_name}" + ("" if own_name == name else f" as {name}"))
        else:
            found.append(f"{name} = {_literal(name, value, thing)}")
    return found


def _literal(name: str, value: Any, user: Any) -> str:
    text = repr(value)
    if isinstance(value, float) and text in ("inf", "-inf", "nan"):
        return f"float({text!r})"
    try:
        if len(text) <= _LONGEST_CONSTANT and ast.literal_eval(text) == value:
            return text
    except (ValueError, SyntaxError, TypeError):
        pass
    raise UserError(
        f"{user.__name__} uses {name}, a {type(value).__name__} that cannot be written into the program. "
        "Make it inside, or pass it as an input."
    )
