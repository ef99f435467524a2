"""Reads XML within limits, keeping each element's file and line for messages."""

from __future__ import annotations

import codecs
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from xml.etree import ElementTree
from xml.parsers import expat

from .. import limits
from ..errors import Invalid

# MuJoCo and ROS let these be malformed or out of place, so files that work there have them so.
_IGNORED = re.compile(r"<!--.*?(?:-->|\Z)|<\?.*?(?:\?>|\Z)", re.DOTALL)
_BARE_AMPERSAND = re.compile(r"&(?!#?\w+;)")


class Element(ElementTree.Element):
    """An element that knows where it was written."""

    file: Path
    line: int

    def refusal(self, message: str) -> Invalid:
        return Invalid(f"{self.file.name}, line {self.line}: {message}")

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """Give this element's place to a refusal that is raised inside."""
        try:
            yield
        except Invalid as error:
            raise self.refusal(str(error)) from None

    def all(self, path: str) -> list[Element]:
        return [each for each in self.iterfind(path) if isinstance(each, Element)]

    def first(self, path: str) -> Element | None:
        return next(iter(self.all(path)), None)


class XmlReader:
    """Reads the files of one model. The limits apply to them all together."""

    def __init__(self) -> None:
        self._files = 0
        self._bytes = 0
        self._elements = 0

    def read(self, file: Path) -> Element:
        self._files += 1
        self._bytes += file.stat().st_size
        if self._files > limits.ROBOT_FILES:
            raise Invalid(f"it includes files over {limits.ROBOT_FILES:,} times. Include fewer.")
        if self._bytes > limits.FILE_BYTES:
            raise Invalid(f"its XML is over {limits.FILE_BYTES // 10**6} MB. Keep meshes in files of their own.")
        data = file.read_bytes()
        encoding = "utf-16" if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig"
        text = _IGNORED.sub(lambda found: "\n" * found[0].count("\n"), data.decode(encoding, errors="replace"))
        try:
            return self._parse(_BARE_AMPERSAND.sub("&amp;", text), file)
        except expat.ExpatError as error:
            found = f"{file.name}, line {error.lineno}: this is not sound XML ({expat.ErrorString(error.code)})"
            raise Invalid(f"{found}. Give a URDF or MJCF file.") from None

    def _parse(self, text: str, file: Path) -> Element:
        parser = expat.ParserCreate()  # without namespaces, as a URDF often uses prefixes that it does not declare
        document = Element("")
        open_elements = [document]

        def start(tag: str, attributes: dict[str, str]) -> None:
            element = Element(tag, attributes)
            element.file = file
            element.line = parser.CurrentLineNumber
            self._elements += 1
            if self._elements > limits.ROBOT_ELEMENTS:
                raise element.refusal(f"there are over {limits.ROBOT_ELEMENTS:,} elements. Give a smaller model.")
            if len(open_elements) > limits.ROBOT_NESTING:
                raise element.refusal(f"elements are nested over {limits.ROBOT_NESTING} deep. Give a smaller model.")
            open_elements[-1].append(element)
            open_elements.append(element)

        def refuse_entity(name: str, *_: object) -> None:
            found = f"{file.name}, line {parser.CurrentLineNumber}: it declares the XML entity {name}"
            raise Invalid(f"{found}, and entities are not expanded. Write its text out.")

        parser.StartElementHandler = start
        parser.EndElementHandler = lambda _: open_elements.pop()
        parser.EntityDeclHandler = refuse_entity
        parser.Parse(text, True)
        return document.all("*")[0]


def as_text(root: Element) -> bytes:
    """A tree as XML, with its nth element starting line n."""
    for element in root.iter():
        element.text = element.tail = None
    text = re.sub("<(?!/)", "\n<", ElementTree.tostring(root, encoding="unicode"))
    return text.lstrip().encode(errors="surrogateescape")


def with_true_lines(message: str, root: Element) -> str:
    """MuJoCo's message about `as_text(root)`, with the lines of the files in place of that text's."""
    elements = dict(enumerate(root.iter(), 1))

    def place(found: re.Match[str]) -> str:
        element = elements.get(int(found[1]))
        return f"line {element.line} of {element.file.name}" if isinstance(element, Element) else ""

    return re.sub(r"\bline (\d+)", place, message)
