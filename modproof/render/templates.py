"""Fills the templates in reports/, or a site's own templates of the same name."""

from __future__ import annotations

import html
import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import jinja2
from jinja2.sandbox import SandboxedEnvironment

from modproof.base import nodesets
from modproof.base.errors import InputError
from modproof.base.resources import data_folder
from modproof.base.text import counted, decode, some
from modproof.render import escape


class Safe(str):
    """Text that is already escaped for the template's format."""


class _Loader(jinja2.FileSystemLoader):
    """Reads one of the site's templates, in the encoding that it was saved in."""

    def get_source(
        self, environment: jinja2.Environment, template: str
    ) -> tuple[str, str, Callable[[], bool]]:
        _, path, is_current = super().get_source(environment, template)  # This reads Latin-1, so never fails.
        return decode(Path(path).read_bytes()), path, is_current


def _built_in_template(name: str) -> str | None:
    """Returns the text of a file in reports/, or None if there is no such file."""
    for file in data_folder("reports").iterdir():
        if file.name == name:
            return file.read_text(encoding="utf-8")
    return None


_ESCAPES = {"md": escape.markdown, "rst": escape.rst, "mediawiki": escape.mediawiki, "html": escape.markup}
_LINKS = {
    "md": "[{text}]({url})",
    "rst": "`{text} <{url}>`__",
    "mediawiki": "[{url} {text}]",
    "html": '<a href="{url}">{text}</a>',
}
_CODE: dict[str, Callable[[object], str]] = {
    "md": escape.markdown_code,
    "rst": escape.rst_code,
    "mediawiki": lambda text: f"<code>{escape.mediawiki(text)}</code>",
    "html": lambda text: f"<code>{escape.markup(text)}</code>",
}


def fill(name: str, overrides: Path | None, **values: Any) -> str:
    """Returns the named template, filled in. Every value is escaped, in a site's template too."""
    if overrides and not overrides.is_dir():
        raise InputError(f"{overrides} is not a folder of templates")
    kind = name.split(".")[1]  # The md of report.md.j2.
    try:
        return _environment(kind, overrides).get_template(name).render(values)
    except jinja2.TemplateSyntaxError as error:
        raise InputError(f"{error.filename}:{error.lineno}: {error.message}") from None
    except jinja2.TemplateError as error:
        raise InputError(f"the template {name}: {error}") from None


def _environment(kind: str, overrides: Path | None) -> SandboxedEnvironment:
    """Returns a Jinja environment with the escaping and the filters of one format."""
    as_text, as_code = _ESCAPES[kind], _CODE[kind]

    def finalize(value: object) -> str:
        return value if isinstance(value, Safe) else as_text(value)

    def code(text: object) -> Safe:
        return Safe(as_code(text))

    def one_span(span: Any) -> str:
        text = as_code(span.text) if span.code else as_text(span.text)
        return _LINKS[kind].format(text=text, url=span.url) if span.url else text

    def inline(spans: Any) -> Safe:
        return Safe(" ".join(map(one_span, spans)))

    def quoted(cell: Any) -> Safe:
        return Safe('"' + inline(cell).replace('"', '""') + '"')

    def listing(lines: Iterable[str]) -> Safe:
        return Safe(_listing(kind, [_listing_line(line) for line in lines]))

    site_loader = _Loader([overrides] if overrides else [], encoding="latin_1")
    environment = SandboxedEnvironment(
        loader=jinja2.ChoiceLoader([site_loader, jinja2.FunctionLoader(_built_in_template)]),
        undefined=jinja2.StrictUndefined,
        finalize=finalize,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters.update(
        code=code,
        inline=inline,
        quoted=quoted,
        listing=listing,
        fold=nodesets.fold,
        some=some,
        counted=counted,
    )
    return environment


def _listing_line(line: str) -> str:
    """Returns the line made printable. That strips indentation, so an indented line gets two spaces back."""
    indent = "  " if line[:1] == " " else ""
    return indent + escape.plain(line)


def _listing(kind: str, lines: list[str]) -> str:
    text = "\n".join(lines)
    if kind == "md":
        longest_run = max((len(run) for run in re.findall("`+", text)), default=0)
        fence = "`" * max(3, longest_run + 1)
        return f"{fence}\n{text}\n{fence}"
    if kind == "rst":
        return "::\n\n" + "\n".join(f"   {line}".rstrip() for line in lines)
    return f"<pre>\n{html.escape(text, quote=False)}\n</pre>"
