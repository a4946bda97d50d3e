import os
import subprocess
import sys
import sysconfig
import tomllib
import tracemalloc

import pytest
from commands import run_gov
from paths import ROOT

from gov import InputError, Prompt
from gov.settings import DEFAULT_MODEL, load_settings


def test_flags_override_the_config_which_overrides_the_profile(tmp_path):
    config = tmp_path / "mine.toml"
    config.write_bytes(
        b"\xef\xbb\xbfmax_depth = 4\r\nmax_breadth = 4\r\n[sampling]\r\ntop_k = 5\r\n"
    )
    profile = {"max_depth": 9, "max_breadth": 9, "seed": 9, "sampling": {"temperature": 1.0}}
    flat = load_settings(config, profile, max_breadth=3, seed=None).flat()
    assert (flat["max_breadth"], flat["max_depth"], flat["seed"]) == (3, 4, 9)
    assert flat["sampling"] == {"temperature": 1.0, "top_k": 5, "top_p": 1.0}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("max_dept = 4", "unknown setting 'max_dept'"),
        ("[sampling]\nheat = 1", "unknown setting 'heat'"),
        ("[sampling]\ntop_k = 50", "top_k must be a whole number from 1 to 20"),
        ("max_tokens = true", "must be a number"),
        ("max_depth = ", "not valid TOML"),
        ("format = 2", "format 1, not 2"),
        ("device = 'tpu'", "auto, cpu, cuda"),
        ("answer_pattern = '('", "regular expression"),
        ("[[prompt.examples]]\nquestion = 'a'", "solution is missing"),
        ("[calibration]\nknots = [3, 2, 1]", "rising"),
    ],
)
def test_a_bad_config_gets_one_line(tmp_path, text, cause):
    (tmp_path / "bad.toml").write_text(text)
    with pytest.raises(InputError, match=cause) as raised:
        load_settings(tmp_path / "bad.toml")
    assert "\n" not in str(raised.value)


def test_a_profile_is_refused_for_another_model():
    with pytest.raises(InputError, match="made for a, not for b"):
        load_settings(profile={"model": "a"}, model="b")


def test_presets_spend_more_in_order():
    budgets = [load_settings(name).budget.max_tokens for name in ("fast", "balanced", "thorough")]
    assert budgets == sorted(set(budgets))
    assert load_settings("balanced") == load_settings()
    with pytest.raises(InputError, match="presets: balanced, fast"):
        load_settings("quick")


@pytest.mark.parametrize("size", ["135M", "360M", "1.7B"])
def test_shipped_profiles_are_calibrated(size):
    assert load_settings(model=DEFAULT_MODEL.replace("1.7B", size)).calibration.knots


def test_every_package_is_listed_for_the_wheel():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    found = {
        ".".join(path.parent.relative_to(ROOT).parts) for path in ROOT.glob("gov/**/__init__.py")
    }
    assert set(listed) == found | {"gov.models", "gov.configs"}


def test_a_local_calibration_is_not_applied_to_a_server():
    served = {"model": DEFAULT_MODEL, "base_url": "http://127.0.0.1:1/v1"}
    settings = load_settings(**served)
    assert not settings.calibration.knots and not settings.calibration.weights
    assert settings.prompt == load_settings().prompt and settings.changed() == settings
    with pytest.raises(InputError, match=r"other entropy \(exact\)"):
        load_settings(profile=ROOT / "models" / "smollm2-1.7b-instruct.toml", **served)


@pytest.mark.parametrize(
    "url",
    [
        "http://me:secret@127.0.0.1/v1",
        "http://127.0.0.1/v1?key=secret",
        "http://me:secret/v1",
        "secret",
        "ftp://secret",
        ["secret"],
        "",
    ],
)
def test_a_bad_address_is_refused_and_not_repeated(url):
    with pytest.raises(InputError, match="base_url") as raised:
        load_settings(base_url=url)
    assert "secret" not in str(raised.value)


def test_python_started_in_a_clone_finds_the_profiles_and_presets():
    """There the clone's folder hides an installed gov. -S leaves the editable install out."""
    program = "from gov.settings import *; print(load_settings('fast').calibration.weights != {})"
    environment = os.environ | {"PYTHONPATH": sysconfig.get_path("purelib")}
    done = subprocess.run(
        [sys.executable, "-S", "-c", program], cwd=ROOT, env=environment, capture_output=True
    )
    assert done.stdout.strip() == b"True", done.stderr


OTHER_PROMPT = {"prompt": {"system": "Be brief."}}
OTHER_CONDITIONS = [
    OTHER_PROMPT,
    {"prompt": {"examples": []}},
    {"prompt": Prompt(history=[{"role": "user", "content": "Hello"}])},
    {"calibration": {"estimator": "mean"}},
]
PROFILE = ROOT / "tests" / "fixtures" / "0.1.0" / "shipped.toml"


def fitted(settings):
    return settings.calibration.model_dump(exclude={"estimator"}, exclude_defaults=True)


@pytest.mark.parametrize("other", [*OTHER_CONDITIONS, {"tokenizer": "another/model"}])
def test_a_shipped_calibration_is_dropped_for_other_conditions(other):
    routes = load_settings(other), load_settings(profile=other), load_settings(**other)
    assert [fitted(each) for each in (*routes, load_settings().changed(**other))] == [{}] * 4


@pytest.mark.parametrize("other", [{"model": "other"}, {"base_url": "http://127.0.0.1:1/v1"}])
def test_no_knots_follow_a_change_of_model_or_entropy(other):
    settings = load_settings(decompose={"knots": (1, 2, 3)}).changed(**other)
    assert (fitted(settings), settings.decompose.knots) == ({}, None)


@pytest.mark.parametrize("other", OTHER_CONDITIONS)
def test_a_named_calibration_is_refused_for_other_conditions(other):
    for route in (
        {"profile": PROFILE, "config": other},
        {"profile": PROFILE, **other},
        {"config": PROFILE, **other},
        {"profile": PROFILE.with_name("minimal.toml"), **other},
    ):
        with pytest.raises(InputError, match=r"fitted for another (prompt|estimator)"):
            load_settings(**route)


def test_a_profile_given_as_a_config_is_refused_for_another_model():
    with pytest.raises(InputError, match="fitted for another model"):
        load_settings(PROFILE, model="other")


def test_a_calibration_stays_while_its_conditions_do():
    usual = load_settings()
    same = {"prompt": usual.prompt.model_dump(), "sampling": {"temperature": 1}, "repair": True}
    assert load_settings(same).calibration == usual.changed(**same).calibration == usual.calibration


def test_knots_beside_the_users_prompt_are_the_users():
    knots = {"knots": (1, 2, 3)}
    own = OTHER_PROMPT | {"calibration": knots}
    for settings in (
        load_settings(own),
        load_settings(profile=own),
        load_settings({"calibration": knots}, **OTHER_PROMPT),
        load_settings(profile=PROFILE, **OTHER_PROMPT, calibration=knots | {"weights": {}}),
        load_settings().changed(**own),
    ):
        assert fitted(settings) == knots


HOSTILE = {
    "arrays": "seed = " + "[" * 40_000,
    "inline tables": "prompt = " + "{a=" * 40_000,
    "dotted key": "a" + ".a" * 20_000 + " = 1",
    "dotted inline key": "prompt = {a" + ".a" * 20_000 + " = 1}",
    "header": "[a" + ".a" * 20_000 + "]",
    "many tables": "".join(f"k{n}{'.a' * 70} = 1\n" for n in range(6000)),
    "long key": "k" * 40_000 + " = 1",
    "long value": f"device = '{'x' * 40_000}'",
    "seed": "seed = " + "9" * 400,
    "quoted seed": f"seed = '{'9' * 400}'",
    "hexadecimal": "format = 0x" + "f" * 9000,
    "tokens": f"max_tokens = {10**30}",
    "nested pattern": f"answer_pattern = '{'(' * 4000}'",
    "repeated pattern": f"answer_pattern = '(a{{{10**30}}})'",
    "calibration": "calibration = 5",
}


@pytest.mark.parametrize("role", ["config", "profile"])
@pytest.mark.parametrize("text", HOSTILE.values(), ids=HOSTILE)
def test_a_hostile_file_gets_one_short_line_in_little_memory(tmp_path, text, role):
    (path := tmp_path / "bad.toml").write_text(text)
    tracemalloc.start()
    try:
        with pytest.raises(InputError) as raised:
            load_settings(**{role: path})
        assert tracemalloc.get_traced_memory()[1] < 20e6
    finally:
        tracemalloc.stop()
    assert "\n" not in str(raised.value) and len(str(raised.value)) < 800


@pytest.mark.parametrize("name", ["seed", "max_nodes", "max_depth", "max_seconds", "pool_tokens"])
def test_a_huge_keyword_is_refused(name):
    for value in (10**400, -(10**5000)):
        with pytest.raises(InputError, match=name):
            load_settings(**{name: value})


@pytest.mark.parametrize("flag", ["--seed", "--max-tokens", "--limit", "--skip", "--shuffles"])
def test_a_huge_flag_gets_one_line(capsys, flag):
    code, _, err = run_gov(capsys, "eval", flag, "9" * 400)
    assert (code, err.count("\n"), len(err) < 200) == (2, 1, True)
