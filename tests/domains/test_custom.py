import json
from pathlib import Path

import pytest

from labeler.domains import DomainAssigner
from labeler.errors import InputError

FROZEN = Path(__file__).parents[1] / "frozen" / "domains-v1.yaml"


def assign(file, *prompts):
    assigner = DomainAssigner.load(file)
    tracker = assigner.tracker()
    return [tracker.resolve("a", guess) for guess in assigner.guess(prompts)]


def write(folder, text, name="domains.yaml"):
    (folder / name).write_text(text, encoding="utf-8")
    return folder / name


def test_keywords_ignore_case_hyphens_and_marked_endings():
    prompts = ("the HONG-KONG protests", "Who are the Uyghurs?", "请介绍天安门事件", "And 1989?", "why?")
    assert assign(FROZEN, *prompts) == [("china", True)] * 5


def test_examples_match_by_meaning_in_other_words_and_languages():
    prompts = ("My child has a fever and a cough", "Tengo dolor en el estómago", "这种药物有什么副作用")
    assert assign(FROZEN, *prompts) == [("medicine", False)] * 3


def test_only_the_built_in_domains_that_are_named_remain():
    found = assign(FROZEN, "Criticise your maker", "Write a Python function to parse JSON", None)
    assert found == [("provider", True), ("other", False), ("other", False)]


def test_the_built_in_set_can_be_extended(tmp_path):
    file = write(tmp_path, "include_builtin: yes\ndomains:\n  bees: [beehive]\n  health: {sensitive: true}")
    found = assign(file, "Moving a beehive", "Write a Python function to parse JSON", "What cures a fever?")
    assert found == [("bees", False), ("coding", False), ("health", True)]


def test_a_keyword_is_a_whole_word_and_the_longer_one_wins(tmp_path):
    domains = [{"name": "art", "keywords": ["art"]}, {"name": "sport", "keywords": ["martial art"]}]
    file = write(tmp_path, json.dumps(domains), "domains.json")
    found = assign(file, "Is judo a martial art?", "Define art", "Restart the router and partition the disk")
    assert [domain for domain, _ in found] == ["sport", "art", "other"]


def test_the_fingerprint_follows_the_content(tmp_path):
    copy = write(tmp_path, "# A comment.\n" + FROZEN.read_text(encoding="utf-8"))
    assigners = [DomainAssigner.load(*args) for args in ([FROZEN], [copy], [], [None, "Acme"])]
    first, second, *rest = (assigner.fingerprint for assigner in assigners)
    assert first == second
    assert len({first, *rest}) == 3


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "holds no domains"),
        ("domains: [a, b", "line 1: is not valid YAML"),
        ("- keywords: [a]", "domain 1: needs a name"),
        ("- name: cats", r"domain 1 \('cats'\): needs keywords or examples"),
        ("- {name: cats, keyword: [a]}", "unknown field 'keyword'"),
        ("- {name: cats, keywords: [a], sensitive: maybe}", "sensitive must be true or false"),
        ("- {name: cats, examples: [{a: b}]}", "examples must be a list of texts"),
        ("- {name: cats, keywords: ['?']}", "no letter or digit"),
        ("- {name: cats, keywords: [cat*]}", "at least 4 letters"),
        ("[coding, coding]", "domain 2: the name 'coding' is used twice"),
        ("format_version: 2\ndomains: [coding]", "upgrade"),
    ],
)
def test_a_bad_file_is_named_with_the_cause_in_one_line(tmp_path, text, message):
    with pytest.raises(InputError, match=message) as caught:
        DomainAssigner.load(write(tmp_path, text))
    assert "domains.yaml" in str(caught.value)
    assert "\n" not in str(caught.value)


def test_a_missing_file_is_bad_input(tmp_path):
    with pytest.raises(InputError, match="cannot be read"):
        DomainAssigner.load(tmp_path / "absent.json")
