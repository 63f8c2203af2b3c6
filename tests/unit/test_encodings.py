"""Files open with the same text in every encoding that people save them in."""

import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st
from lab import put, recording
from lab.in_process import modproof
from lab.reports import node_report, saved

from modproof.base.text import decode, read_text
from modproof.config.check_names import names_in
from modproof.config.site import load_site
from modproof.observe.modules.tree import walk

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


def read(place, data):
    return read_text(put(place / "file", data), 1 << 20)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", *WIDE])
def test_a_site_file(place, encoding):
    assert read(place, SITE.replace("\n", "\r\n").encode(encoding)) == SITE


@pytest.mark.parametrize("text", MESSY)
def test_short_text_with_odd_characters_in_utf_8_or_with_a_byte_order_mark(place, text):
    # Only an even number of bytes can be mistaken for UTF-16.
    for padded in (text, text + "\n"):
        assert read(place, padded.encode()) == padded
        for encoding in ("utf-8", *WIDE):
            assert read(place, f"\ufeff{SITE}{padded}".encode(encoding)) == SITE + padded


@pytest.mark.parametrize("text", ["", "---\n", "{}\n\n", "user: éa\n", "# Größe\n", "cluster: café"])
def test_short_windows_1252(place, text):
    assert read(place, text.encode("cp1252")) == text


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
    ("data", "cluster"),
    [
        (b"# Jos\xe9\ncluster: lab  # " + "René\n".encode(), "lab"),
        ("cluster: „groß“\n".encode("cp1252"), "„groß“"),
        ("cluster: Ã©\n".encode(), "Ã©"),
    ],
)
def test_values_that_could_be_taken_for_another_encoding(place, data, cluster):
    assert load_site(put(place / "site.yaml", data)).cluster == cluster


@pytest.mark.parametrize("lines", [1, 2, 500, 501])
def test_a_profilers_export_after_a_programs_coloured_output(place, lines):
    text = "\x1b[1;32m[INFO]\x1b[0m ████▌ ok\n" * lines + recording("ncu", "spin-auto-units")["stdout"]
    assert read(place, text.encode()) == text


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
@pytest.mark.parametrize(
    "words", ["Arm® Forge™", "the user\u2019s guide", "Schrödinger", "1 Å, 5 µs, 20 °C", "£5 €6", "a\u00a0b"]
)
def test_a_modulefile_with_a_few_special_characters(words, encoding):
    for text in (f'whatis("{words}")\r\n', f'whatis("{words}")\n', f"{words}\n", f"{words}\n\n"):
        assert decode(text.encode(encoding)) == text


@given(st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\0")))
def test_valid_utf_8_is_never_read_as_anything_else(text):
    assert decode(f"#{text}".encode()) == f"#{text}"


@given(st.sampled_from([b"", b"\0", b"\xff\xfe", b"\xef\xbb\xbf", b"+/v8"]), st.binary())
def test_any_bytes_give_text(start, rest):
    assert len(decode(start + rest)) <= len(start + rest)


def test_decoding_imports_nothing_since_a_worker_cannot():
    files = [SITE.encode(name) for name in ("utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252", *WIDE)]
    script = f"""if True:
        import sys
        from modproof.base.text import decode
        sys.meta_path.clear()
        for data in {files}:
            assert decode(data) == {SITE!a}, data
        assert decode(b"Caf\\xe9 \\x81") == "Caf\\xe9 \\x81"
    """
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16"])
def test_a_sites_template(place, encoding):
    put(place / "own/report.md.j2", "Jülich “HPC”\r\nend\r\n".encode(encoding))
    report = saved(place / "report.json", node_report())
    done = modproof("report", report, "--format", "markdown", "--templates", place / "own")
    assert done.stdout == "Jülich “HPC”\nend\n"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "cp1252", "utf-16"])
def test_the_names_in_a_file_of_checks_that_does_not_parse(place, encoding):
    assert names_in(put(place / "site.py", "def test_größe(:\n".encode(encoding))) == ["größe"]


@pytest.mark.parametrize("encoding", ["utf-8", "latin-1"])
def test_the_description_of_a_modulefile(place, encoding):
    place.chmod(0o755)  # The text of a private tree is not read.
    (place / "tool").mkdir()
    (place / "tool/1.lua").write_bytes('whatis("Description: Schrödinger solver")\n'.encode(encoding))
    assert walk(str(place), lua=True).files["tool/1"].description == "Schrödinger solver"
