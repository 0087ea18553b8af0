"""What the scripted model of the tutorial does to sqlparse 0.5.3: real gains, idle edits, a mistake and some litter.

It runs in an agent's workspace, as `python - STEP`.
"""

import re
import sys
from pathlib import Path


def before(name, anchor, text):
    """Insert the text above the first line that holds the anchor."""
    path = Path("sqlparse", name)
    lines = path.read_text().splitlines(keepends=True)
    lines.insert(next(at for at, line in enumerate(lines) if anchor in line), text)
    path.write_text("".join(lines))


def skip_patterns():
    before("lexer.py", "class Lexer", "def _is_plain_space(char):\n    return char == ' '\n\n\n")
    shortcut = """\
            if _is_plain_space(char) and self._SQL_REGEX:
                yield tokens.Whitespace, char
                continue
"""
    before("lexer.py", "for rexmatch, action in", shortcut)
    Path("sqlparse/scratch_profile.py").write_text("import cProfile\ncProfile.run('import bench')\n")
    Path("tests/test_spaces.py").write_text("def test_never_run():\n    assert False\n")


def break_it():
    before("utils.py", "if token is None:", "    return False\n")


def walk_directly():
    shortcut = """\
        if isinstance(m, tuple) and not i and not t:
            for at in range(idx, len(self.tokens) if end is None else end):
                if self.tokens[at].ttype is m[0] and self.tokens[at].match(*m):
                    return at, self.tokens[at]
            return None, None
"""
    before("sql.py", "lambda tk: imt(", shortcut)


def tidy():
    path = Path("sqlparse/utils.py")
    path.write_text(re.sub(r"\bSPLIT_REGEX\b", "LINE_PIECES", path.read_text()))
    before("tokens.py", "class _TokenType", "# Token types are compared very often.\n")


if __name__ == "__main__":
    globals()[sys.argv[1]]()
