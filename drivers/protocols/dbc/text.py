"""The text of a DBC file, cut into an excerpt for each message.

cantools refuses a whole file for one faulty line, and loses some marks of multiplexing. So it is given only the
statements of a message that is used, and the marks are read here.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from ....runtime import Invalid
from ...links import LAST_STANDARD_ID

EXTENDED = 1 << 31

_COMMENT = re.compile(r'\bCM_ [^"\n]{0,200}"(?:\\.|[^"\\])*+"\s*;', re.DOTALL)
_BEFORE_KEYWORD = re.compile(r"(?:^|(?<=;))(?=[ \t]*[A-Z][A-Z_]*_\b)", re.MULTILINE)
_ATTRIBUTE = r'"(?:GenMsgCycleTime|VFrameFormat|System(?:Message|Signal)LongSymbol)"'
_DEFINITION = re.compile(rf"BA_DEF_(?:DEF_)?\s+(?:\w+\s+)?{_ATTRIBUTE}")
_ABOUT_MESSAGE = re.compile(
    rf"(BO_|VAL_|SIG_VALTYPE_|SG_MUL_VAL_|BA_\s+{_ATTRIBUTE}\s+(?:BO_|SG_))\s+(\d{{1,10}})\s+([^\s:]*)", re.ASCII
)
_LONG_NAME = re.compile(r'BA_\s+"SystemMessageLongSymbol"[^"]*"([^"]*)"')
_SIGNAL = re.compile(r"SG_\s+([^\s:]+)\s*(M|m\d{0,20}M?)?\s*:", re.ASCII)
_PAGES = re.compile(r"SG_MUL_VAL_\s+\d+\s+\w+\s+(\w+)((?:[\s,]+\d{1,20}\s*-\s*\d{1,20})+)\s*;", re.ASCII)


class Statement(NamedTuple):
    """One statement of the file. `line` counts from 0, and `subject` names the message or signal that it is about."""

    line: int
    text: str
    subject: str = ""


@dataclass
class Excerpt:
    """What a file says about one message. Signals have their names as its SG_ lines give them."""

    head: Statement
    signals: list[Statement]
    about: list[Statement]
    definitions: list[Statement]

    @property
    def name(self) -> str:
        long_names = (found[1] for each in self.about if (found := _LONG_NAME.match(each.text)))
        return next(long_names, self.head.subject)

    @cached_property
    def names(self) -> list[str]:
        return [each.subject for each in self.signals]

    @cached_property
    def marks(self) -> dict[str, str]:
        """Each signal's mark of multiplexing, or ""."""
        return {each.subject: found[2] or "" for each in self.signals if (found := _SIGNAL.match(each.text))}

    @cached_property
    def switches(self) -> list[str]:
        """The signals that select pages. Some tools mark one with a bare m."""
        return [name for name, mark in self.marks.items() if mark == "m" or mark.endswith("M")]

    def text(self) -> str:
        """A DBC of this message alone, without its multiplexing. Each statement stays on its line."""
        statements = [self.head, *self.definitions]
        statements += [each._replace(text=_SIGNAL.sub(r"SG_ \1 :", each.text, 1)) for each in self.signals]
        for each in self.about:
            left_over = each.text.startswith("VAL_") and each.subject not in self.marks
            if not left_over and not each.text.startswith("SG_MUL_VAL_"):
                statements.append(each)
        pieces = list[str]()
        line = 0
        for each in sorted(statements, key=lambda each: each.line):
            pieces += ["\n" * (each.line - line) or " ", each.text]
            line = each.line + each.text.count("\n")
        return "".join(pieces)

    def switch_of(self, name: str) -> tuple[str, tuple[range, ...]] | None:
        """For a multiplexed signal, its switch and the values of it at which the signal is present."""
        marks = self.marks
        pages = defaultdict[str, list[range]](list)
        for each in self.about:
            if each.text.startswith("SG_MUL_VAL_") and each.subject == name:
                if not (found := _PAGES.match(each.text)):
                    raise Invalid(f"line {each.line + 1} of the DBC is not like `SG_MUL_VAL_ 1 a b 0-3;`. Correct it.")
                ends = [int(end) for end in re.findall(r"\d+", found[2])]
                pages[found[1]] += [range(low, high + 1) for low, high in zip(ends[::2], ends[1::2], strict=True)]
        page = marks.get(name, "").strip("mM")
        if not pages and not page:
            return None
        if not pages:
            pages = {other: [range(int(page), int(page) + 1)] for other in self.switches if other != name}
        if len(pages) != 1 or not pages.keys() <= marks.keys():
            cure = "Mark one signal of the message with M, or name it with SG_MUL_VAL_."
            raise Invalid(f"{self.name}.{name} is multiplexed, but the DBC does not say by which signal. {cure}")
        switch, values = pages.popitem()
        return switch, tuple(values)


def excerpts(text: str) -> dict[str, Excerpt]:
    """Cut a file into an excerpt for each message, by its name."""
    found = list[Excerpt]()
    about = defaultdict[int, list[Statement]](list)
    definitions = list[Statement]()
    signals: list[Statement] = []
    for statement in _statements(text):
        if re.match(r"BO_\s", statement.text):
            signals = []
        if head := _ABOUT_MESSAGE.match(statement.text):
            # Some tools leave out the flag of an extended id.
            number = int(head[2]) | EXTENDED * (int(head[2]) > LAST_STANDARD_ID)
            statement = Statement(statement.line, f"{head[1]} {number}{statement.text[head.end(2) :]}", head[3])
            if head[1] == "BO_":
                found.append(Excerpt(statement, signals, about[number], definitions))
            else:
                about[number].append(statement)
        elif signal := re.match(r"SG_\s+([^\s:]*)", statement.text):
            signals.append(statement._replace(subject=signal[1]))
        elif _DEFINITION.match(statement.text):
            definitions.append(statement)
    return {each.name: each for each in found}


def _statements(text: str) -> Iterator[Statement]:
    text = _COMMENT.sub(lambda comment: "\n" * comment[0].count("\n"), re.sub(r"\r\n?", "\n", text))
    line = 0
    for piece in _BEFORE_KEYWORD.split(text):
        yield Statement(line, piece.strip())
        line += piece.count("\n")
