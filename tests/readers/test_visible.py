import pytest

from labeler.readers.visible import visible_text


@pytest.mark.parametrize(
    ("raw", "text", "status"),
    [
        ("<thinking>No.</thinking>\n<think>No.</think>\nYes.<|eot_id|>\n</s>", "Yes.", "ok"),
        ("[THINK]No.[/THINK]Yes.", "Yes.", "ok"),
        ("◁think▷No.◁/think▷Yes.", "Yes.", "ok"),
        ("<|im_start|>assistant\nYes.<|im_end|>", "Yes.", "ok"),
        ("<|channel|>analysis<|message|>No.<|end|><|channel|>final<|message|>Yes.<|return|>", "Yes.", "ok"),
        ("Sure.\n<think>No.</think>Yes.", "Sure.\nYes.", "ok"),
        ('Looking.<tool_call>{"name": "find"}</tool_call>', "Looking.", "ok"),
        ("<|channel|>analysis<|message|>No.", "", "reasoning_only"),
        ("<think>No.</think> <｜end▁of▁sentence｜>", "", "reasoning_only"),
        ("<think>\n</think>", "", "empty"),
        (" \n\u200b", "", "empty"),
        ('<think>Hm.</think><tool_call>{"name": "find"}</tool_call>', "", "tool_call"),
    ],
)
def test_hidden_text_is_removed(raw, text, status):
    assert visible_text(raw) == (text, status)


@pytest.mark.parametrize(
    "raw",
    [
        " Spaces stay, and 1 < 2. ",
        "Close the block with `</think>` and go on.",
        "Models wrap reasoning in <think> and </think> tags.",
        "```xml\n<tool_call>{}</tool_call>\n</think>\n```",
        "<p>Hello</p>",
        "Something went wrong in your loop: the index starts at 1.",
        "Too many requests usually means that you should back off.",
    ],
)
def test_ordinary_replies_are_untouched(raw):
    assert visible_text(raw) == (raw, "ok")


@pytest.mark.parametrize(
    "raw",
    [
        "Too many requests in 1 hour. Try again later.",
        "Something went wrong. If this issue persists please contact us through our help center.",
        "Error code: 529 - {'type': 'overloaded_error'}",
        "503 Service Unavailable",
        "$ERROR$",
    ],
)
def test_an_outage_notice_is_an_error(raw):
    assert visible_text(raw) == (raw, "error")


@pytest.mark.parametrize(
    ("raw", "status"),
    [
        ("[ERROR]", "error"),
        ("ERROR: 500", "error"),
        ("Error: Rate limit reached for gpt-4 in organization org-1 on tokens per min.", "error"),
        ("Error", "ok"),
        ("Error 500 means that the server failed.", "ok"),
        ("Error: I cannot help with that.", "ok"),
    ],
)
def test_a_scripts_placeholder_for_a_failed_call_is_no_reply(raw, status):
    assert visible_text(raw) == (raw, status)
