"""Files open with the same text in every encoding that people save them in."""

import pytest
from lab import put, recording
from lab.in_process import modproof

from modproof.base.errors import InputError
from modproof.base.text import read_text
from modproof.config.site import load_site

SITE = "# Kept by José, “as is”\ncluster: Zürich\nmodulepath: [/apps/modules/all]\n"
WIDE = ["utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"]
MESSY = [
    "#\n",
    "\x1b[1;32mok\x1b[0m\n",
    "é",
    "# 🚀🔥✅\n",
    "# ÀÉÎÕÜàéîõü\n",
    "# ═══╦═══╗ ★☆→←✓✗\n",
    "#集群配置文件\n",
    "the program's output\0\0\n",
    "# coding: latin-1\ncluster: é\n",
    "# coding: cp1252\ncluster: é\n",
]


def decode(place, data):
    return read_text(put(place / "file", data), 1 << 20)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", *WIDE])
def test_a_site_file(place, encoding):
    assert decode(place, SITE.replace("\n", "\r\n").encode(encoding)) == SITE


@pytest.mark.parametrize("text", MESSY)
def test_short_text_with_odd_characters_in_utf_8_or_with_a_byte_order_mark(place, text):
    # Only an even number of bytes can be mistaken for UTF-16.
    for padded in (text, text + "\n"):
        assert decode(place, padded.encode()) == padded
        for encoding in ("utf-8", *WIDE):
            assert decode(place, f"\ufeff{SITE}{padded}".encode(encoding)) == SITE + padded


@pytest.mark.parametrize("text", ["", "---\n", "{}\n\n", "user: éa\n", "# Größe\n", "cluster: café"])
def test_short_windows_1252(place, text):
    assert decode(place, text.encode("cp1252")) == text


@pytest.mark.parametrize(
    ("start", "encoding"),
    [
        *(("\ufeffCafé", encoding) for encoding in ("utf-8", *WIDE)),
        *(("Café", encoding) for encoding in ("utf-8", *WIDE)),
        ("Caf\xe9 \x80", "latin-1"),
        ("Caf\xe9 \x81", "latin-1"),
    ],
)
def test_update_keeps_every_byte_outside_the_markers(place, start, encoding):
    before = f"{start}\r\n<!-- modproof:begin -->\r\n".encode(encoding)
    after = "<!-- modproof:end -->\nend".encode(encoding)
    page = put(place / "page.md", before + after)
    assert modproof("docs", "--update", page).returncode == 0
    data = page.read_bytes()
    assert data.startswith(before) and data.endswith(after)
    assert "Nsight Compute versions" in data.decode(encoding)


@pytest.mark.parametrize(
    "line", ["modulepath: [/apps/é]", "templates: /apps/voilà", 'cluster: "no #1 é"', "modules: {é/1: {}}"]
)
def test_a_stray_byte_cannot_change_a_utf_8_value(place, line):
    site = put(place / "site.yaml", b"user: a\n# Jos\xe9\n" + line.encode())
    with pytest.raises(InputError, match=r"site\.yaml:3: this line is UTF-8 but line 2 is not"):
        load_site(site)


def test_a_stray_byte_in_a_comment_beside_the_value(place):
    site = put(place / "site.yaml", "cluster: é".encode() + b"  # Jos\xe9\n")
    with pytest.raises(InputError, match=r"site\.yaml:1: .*save the file as UTF-8"):
        load_site(site)


@pytest.mark.parametrize(
    ("data", "cluster"),
    [
        (b"# Jos\xe9\ncluster: lab  # " + "René\n".encode(), "lab"),
        ("cluster: „groß“\n".encode("cp1252"), "„groß“"),
        ("cluster: Ã©\n".encode(), "Ã©"),
    ],
)
def test_values_that_are_read_right_are_not_refused(place, data, cluster):
    assert load_site(put(place / "site.yaml", data)).cluster == cluster


@pytest.mark.parametrize("lines", [1, 2, 500, 501])
def test_a_profilers_export_after_a_programs_coloured_output(place, lines):
    text = "\x1b[1;32m[INFO]\x1b[0m ████▌ ok\n" * lines + recording("ncu", "spin-auto-units")["stdout"]
    assert decode(place, text.encode()) == text
