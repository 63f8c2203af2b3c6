"""Fills the templates in reports/, or a site's own of the same name."""

from __future__ import annotations

import html
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jinja2
from jinja2.sandbox import SandboxedEnvironment

from modproof.base import nodesets
from modproof.base.errors import InputError
from modproof.base.resources import data_folder
from modproof.base.text import counted, some
from modproof.render import escape


class Safe(str):
    """Already escaped for the format in hand."""


_ESCAPES = {"md": escape.markdown, "rst": escape.rst, "mediawiki": escape.mediawiki, "html": escape.markup}
_CODE: dict[str, Callable[[object], str]] = {
    "md": escape.markdown_code,
    "rst": escape.rst_code,
    "mediawiki": lambda text: f"<code>{escape.mediawiki(text)}</code>",
    "html": lambda text: f"<code>{escape.markup(text)}</code>",
}


def fill(name: str, overrides: Path | None, **values: Any) -> str:
    """Every value is escaped for the template's format, in a site's template too."""
    kind = name.split(".")[1]
    if overrides and not overrides.is_dir():
        raise InputError(f"{overrides} is not a folder of templates")

    def inline(spans: Any) -> Safe:
        return Safe(" ".join((_CODE if span.code else _ESCAPES)[kind](span.text) for span in spans))

    environment = SandboxedEnvironment(
        loader=jinja2.FileSystemLoader(
            [*filter(None, [overrides]), data_folder("reports")], encoding="utf-8-sig"
        ),
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: value if isinstance(value, Safe) else _ESCAPES[kind](value),
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters.update(
        code=lambda text: Safe(_CODE[kind](text)),
        inline=inline,
        quoted=lambda cell: Safe('"' + inline(cell).replace('"', '""') + '"'),
        listing=lambda lines: Safe(
            _listing(
                kind, [escape.plain(line) if line[:1] != " " else f"  {escape.plain(line)}" for line in lines]
            )
        ),
        fold=nodesets.fold,
        some=some,
        counted=counted,
    )
    try:
        return environment.get_template(name).render(values)
    except jinja2.TemplateSyntaxError as error:
        raise InputError(f"{error.filename}:{error.lineno}: {error.message}") from None
    except (jinja2.TemplateError, UnicodeDecodeError) as error:
        raise InputError(f"the template {name}: {error}") from None


def _listing(kind: str, lines: list[str]) -> str:
    text = "\n".join(lines)
    if kind == "md":
        fence = "`" * max([2, *map(len, re.findall("`+", text))]) + "`"
        return f"{fence}\n{text}\n{fence}"
    if kind == "rst":
        return "::\n\n" + "\n".join(f"   {line}".rstrip() for line in lines)
    return f"<pre>\n{html.escape(text, quote=False)}\n</pre>"
