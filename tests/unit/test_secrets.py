"""One filter hides secrets, and leaves ordinary text as it is."""

import dataclasses
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from lab import DATA, put
from lab.in_process import modproof
from lab.reports import fault, installed, keep, node_report, node_with, saved

from modproof.base.errors import InputError
from modproof.base.redaction import Secrets
from modproof.base.text import one_line
from modproof.config.privacy import errors_without_values, is_private, marked_if_private
from modproof.config.site import parse_site
from modproof.results.causes import CAUSES
from modproof.results.redacted import Redactor
from modproof.results.result import Result

KEY = "Zq81xw7Lp3Vd"


@pytest.mark.parametrize(
    "text",
    [
        "cannot reach https://{}@lic.example/x",
        "GET https://host/file?token={}&page=2",
        "GET https://host/file?X-Amz-Signature={}",
        "upload --password {} failed",
        "upload --api-key={}, then stop",
        "upload --client-secret '{}' failed",
        "login -password {}",
        "HF_TOKEN={} prog",
        "DB_PASS={}",
        "GUROBI_KEY={}",
        'password = "{}"',
        "Password: {}",
        "bad password '{}' given",
        '{{"access_token": "{}", "page": 2}}',
        '{{\\"apiKey\\":\\"{}\\"}}',
        "Authorization: Basic {}",
        "curl -H 'Authorization: Bearer {}' host",
        "PRIVATE-TOKEN: {}",
        "curl -s -u svc:{} host",
        "sshpass -p {} ssh host",
        "mysql -u me -p{} db",
        'while executing "setenv API_TOKEN {} extra"',
        'setenv("API_TOKEN", "{}")',
    ],
)
def test_the_usual_forms(text):
    assert Secrets().hide(text.format(KEY)) == text.format("***")


@pytest.mark.parametrize(
    "secret",
    [
        "ghp_" + "a1" * 18,
        "hf_" + "aB" * 17,
        "eyJhbGciOiJIUzI1NiJ9.eyJzdW4iOiJtZSJ9.c2ln",
        "-----BEGIN RSA PRIVATE KEY-----\nMIIE\n-----END RSA PRIVATE KEY-----",
    ],
)
def test_a_token_that_is_recognised_by_its_prefix(secret):
    assert Secrets().hide(f"bad {secret} given") == "bad *** given"


@pytest.mark.parametrize(
    "text",
    [
        "/etc/passwd: Permission denied",
        "passwd: command not found",
        "/apps/jwt/1.2/bin/jwt: 3: not found",
        "syntax error near unexpected token `('",
        "error: --token is required",
        "--password --verbose",
        "No module named 'tokenizers'",
        "undefined symbol: _ZN6secret5token4nextEv",
        "secret::token::next() failed",
        "libsecret-1.so.0: cannot open shared object file",
        "max_tokens=100 use_token=false token=None",
        "fetch --token=$HF_TOKEN",
        "API_KEY=/etc/keys/api",
        "KeyError: 'PATH'",
        "assert token == 'other'",
        "apptainer pull docker://ubuntu@sha256:0123abcd",
        "see https://example.org/a?b=c, or write to help@example.org",
        "27000@licence.example.org",
        "module load hf_transfer/0.1.8-GCCcore-13.2.0-Python-3.11.5",
        "Bearer of bad news",
        "http://mirror:8080/npm/left-pad@1.3.0",
        "unexpected token 'newline'",
    ],
)
def test_ordinary_text_stays(text):
    assert Secrets().hide(text) == text


def test_a_secret_may_hold_a_slash():
    assert Secrets().hide(f"mysql://me:{KEY}/h@host/db") == "mysql://***@host/db"
    key = "/k7/MDENGbPxRfiCYzQ81xw7LpVdAaBbCcDdEeFf"
    assert Secrets.in_variables([("AWS_SECRET_ACCESS_KEY", key)]).hide(f"bad {key}") == "bad ***"


def test_names_of_modules_and_of_platforms_are_no_secrets():
    variables = {
        "LMOD_SYSTEM_DEFAULT_MODULES": "StdEnv/2023:GCCcore/12.3.0",
        "SITE_TOOLCHAIN": "foss/2023a",
    }
    assert not Secrets.in_variables(variables.items(), all_private=True)
    assert not Secrets.in_variables([("COMPASS_ARCH", "linux-x86_64"), ("KEYSTONE_ARCH", "linux-x86_64")])
    assert all(Secrets.in_variables([(name, KEY)]) for name in ("SSHPASS", "PGPASSWORD", "KEY_2", "MYAPIKEY"))


def test_no_text_of_modproofs_own_or_of_a_recorded_tool_is_changed():
    texts = [text for cause in CAUSES.values() for text in (cause.meaning, cause.remedy)]
    texts += [json.loads(path.read_text()) for path in (DATA / "recordings").glob("*.json")]
    texts += (DATA / "module-names.tsv").read_text().splitlines()
    assert Secrets().hide_in(texts) == texts


def test_which_variables_are_secret():
    variables = {
        "API_TOKEN": KEY,
        "PROXY": "http://svc:pa55word@proxy",
        "SITE_CODE": "b7f2c9e1",
        "TOKEN_FILE": "/etc/site/token",
        "TOKENIZERS_PARALLELISM": "disabled",
        "EBVERSIONCOMPASS": "nightly",
        "ARCH": "x86_64",
    }
    text = f"x{KEY}x pa55word b7f2c9e1 /etc/site/token disabled nightly x86_64"
    rest = "/etc/site/token disabled nightly x86_64"
    assert Secrets.in_variables(variables.items()).hide(text) == f"x***x *** b7f2c9e1 {rest}"
    assert Secrets.in_variables(variables.items(), all_private=True).hide(text) == f"x***x *** *** {rest}"


def test_a_password_that_is_a_word_stays_in_paths_and_in_what_is_read_back():
    secrets = Secrets.in_variables([("DB_PASSWORD", "postgres")])
    text = "/apps/postgres/15 lacks libpostgres.so; postgres/15 refused postgres."
    assert secrets.hide(text) == text.replace("refused postgres", "refused ***")
    load, _ = installed("App/1", dependencies={"postgres": []})
    assert Redactor(secrets).result(load) is load


@pytest.mark.parametrize("kept", range(4, len(KEY)))
def test_truncating_leaves_no_piece_of_a_known_value(kept):
    secrets = Secrets.in_variables([("TOKEN", KEY)])
    assert secrets.hide(one_line(f"refused {KEY} and more", 11 + kept)) == "refused ***..."
    assert secrets.hide(f"long ... {KEY[-kept:]} refused") == "long ... *** refused"


@given(st.lists(st.sampled_from(["token", "=", ": ", " ", "'", '"', "--", "://", "@", "a1", "...", KEY])))
def test_a_known_value_never_survives(words):
    assert KEY not in Secrets.in_variables([("TOKEN", KEY)]).hide("".join(words))


def test_every_problem_and_all_evidence_of_a_result_is_filtered():
    said = f"password={KEY}"
    problems = [fault(cause, "App/1", message=said) for cause in ("root-missing", "path-missing")]
    evidence = {"failed": {f"`run {said}`": said}, "ran": [said], "settings": {"api_key": KEY}}
    problems[0] = dataclasses.replace(problems[0], remedy=said, evidence=evidence)
    hidden = Redactor(Secrets()).result(Result.worst_of(problems))
    assert KEY not in repr(hidden) and [each.message for each in hidden.problems] == ["password=***"] * 2


@pytest.mark.parametrize("form", ["text", "json", "html", "markdown", "csv", "junit", "nagios"])
def test_a_run_that_was_saved_with_a_secret_is_shown_without_it(place, form):
    node = node_report("n1", fault("command-failed", "zlib/1.3", message=f"--password={KEY}1 or {KEY}2"))
    site = put(place / "site.yaml", f"environment: {{SITE_TOKEN: {KEY}2}}")
    keep(place / "store", node)
    for source in ([saved(place / "r.json", node)], ["--store", place / "store"]):
        done = modproof("report", *source, "--site", site, "--format", form, "--all")
        assert done.returncode == 2 and KEY not in done.stdout


def test_the_mail_the_diff_and_the_catalogue_show_no_secret_of_an_older_run(place):
    described = installed("App/1", description=f"Log in with token={KEY}")
    broken = node_with(described, fault("command-failed", "zlib/1.3", message=f"token={KEY}"), age=0.5)
    store = ("--store", place / "store")
    shown = []
    for node in (broken, node_with(described)):
        keep(place / "store", node)
        shown.append(modproof("report", *store, "--changes-only").stdout)
    shown.append(modproof("docs", *store, "--sections", "catalogue").stdout)
    shown.append(
        modproof("diff", saved(place / "a", broken), saved(place / "b", node_with(described))).stdout
    )
    assert all("token=" in text and KEY not in text for text in shown)


@pytest.mark.parametrize(
    ("text", "says"),
    [
        (f"deep: {KEY}", "'***' is neither true nor false"),
        (f"store: it's {KEY}", "'***' is not an absolute path"),
        (f"environment: {{A={KEY}: x}}", "'***' is not the name of an environment variable"),
        (f"{KEY}: 1", "unknown key '***'"),
        ("modulpath: /a", "unknown key 'modulpath'; the nearest valid key is 'modulepath'"),
        ("waivers: [{module: a, reason: b}]", "'until' is missing"),
        ("nodes: [a]", "expected 'key: value' entries"),
        ("nodes: [a", "',' or ']'"),
        (f"store: a' is {KEY}", "'***' is not an absolute path"),
        (f"nodes: {{'{KEY}[1-': }}", "'***' is not a node set"),
        (f"nodes: {{'{KEY}[1-9999999]': }}", "the node set '***' holds more"),
        ("waivers: [{module: a, reason: b, until: 02/03/2027}]", "'***' could be two dates"),
        ("{user: a, plainword}", "unknown key '***'"),
        ("waivers: [{reason: b, until: 2027-01-01}]", "a waiver needs"),
    ],
)
def test_an_error_in_a_private_site_file_gives_the_line_and_no_value(place, text, says):
    marked = marked_if_private(text, put(place / "site.yaml", text, 0o600))
    with pytest.raises(InputError, match=r"site\.yaml:\d") as raised, errors_without_values(marked):
        parse_site(text, "site.yaml")
    assert says in str(raised.value) and KEY not in str(raised.value)


def test_only_the_files_mode_makes_a_site_file_private(place):
    texts = [marked_if_private("{}", put(place / "site.yaml", "{}", mode)) for mode in (0o644, 0o640)]
    assert [is_private(parse_site(text, "site.yaml").text) for text in texts] == [False, True]
