import pytest

from labeler.domains.providers import Provider, find_provider


@pytest.mark.parametrize(
    ("model", "provider"),
    [
        ("gpt-4o-2024-08-06", "openai"),
        ("azure/o3-mini", "openai"),
        ("ft:gpt-3.5-turbo:acme::x1", "openai"),
        ("us.anthropic.claude-3-7-sonnet-v1:0", "anthropic"),
        ("models/gemini-1.5-pro", "google"),
        ("TheBloke/Llama-2-7B-GGUF", "meta"),
        ("deepseek-ai/DeepSeek-R1-Distill-Qwen-32B", "deepseek"),
        ("nvidia/Llama-3.1-Nemotron-70B", "nvidia"),
        ("x-ai/next-thing", "xai"),
        ("Mixtral-8x7B", "mistral"),
        ("gpt-j-6b", None),
        ("dolphin-2", None),
        ("support-bot", None),
        ("/models/chat-v2", None),
        (None, None),
    ],
)
def test_the_provider_is_inferred_from_the_model(model, provider):
    assert find_provider(model) == Provider(provider)


def test_an_unknown_vendor_gives_its_own_name_and_its_models():
    names = dict(find_provider("Zentrix-Labs/Orla-2-chat").names)
    assert names == {"zentrix-labs": "company", "zentrix": "company", "orla": "model"}


@pytest.mark.parametrize("stated", ["Google", "google deepmind", "Alphabet", "Gemini", " GOOGLE LLC "])
def test_a_stated_provider_is_known_by_any_of_its_names(stated):
    assert find_provider("gpt-4o", stated) == Provider("google")


def test_several_names_can_be_stated():
    assert find_provider(None, "Acme, OpenAI") == Provider("openai", (("acme", "company"),))
