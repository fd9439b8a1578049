"""Saved API responses, alone or as the lines of a batch's results."""

from __future__ import annotations

from collections.abc import Iterable

from labeler.readers import messages
from labeler.readers.bodies import body_turns
from labeler.readers.columns import Layout
from labeler.readers.context import Context, Conversation, Format, Record, alternatives
from labeler.readers.problems import BadRecord
from labeler.readers.siblings import is_batch_request
from labeler.readers.spill import SpillMap
from labeler.readers.values import decoded
from labeler.turn import Turn

# The parts of a body that are the reply, the request or plumbing. Anything else passes through.
_PLUMBING = (
    *("object", "type", "role", "choices", "candidates", "output", "output_text", "content", "message", "usage"),
    *("messages", "request", "input", "prompt", "instructions", "system", "tools", "tool_choice", "text", "error"),
    *("reasoning", "status", "incomplete_details", "stop_sequence", "previous_response_id", "conversation", "user"),
    *("safety_identifier", "prompt_filter_results", "promptFeedback", "usageMetadata"),
)
_BATCH_PLUMBING = ("id", "response", "result", "error", "body", "params", "request", "method", "url")


class ApiResponse(Format):
    """OpenAI chat completions and Responses, and Anthropic, Gemini and Ollama messages."""

    names = ("openai", "anthropic")
    keys = frozenset(
        {"object", "choices", "stopreason", "usage", "candidates", "promptfeedback", "done", "error", "output"}
    )

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._threads: SpillMap[str] = SpillMap()

    def read(self, record: Record, layout: Layout) -> list[Conversation] | None:
        turns = body_turns(record, None, self.tally)
        if turns is None:
            return None
        request = messages.first_of(record, ("messages", "request", "input", "prompt"))
        prompt = messages.last_prompt(request, self.tally)
        for turn in turns:
            turn.prompt = prompt
        return alternatives(turns, self._threaded(record), _PLUMBING)

    def _threaded(self, record: Record) -> Record:
        """Responses that continue one another are one conversation, named after the first."""
        if record.get("object") != "response" or not isinstance(own := record.get("id"), str):
            return record
        given, previous = record.get("conversation"), record.get("previous_response_id")
        thread = given.get("id") if isinstance(given, dict) else given
        thread = str(thread or (previous and (self._threads.get(str(previous)) or previous)) or own)
        self._threads.set(own, thread)
        return {"conversation_id": thread} | record


class BatchResult(Format):
    """Lines of an OpenAI or Anthropic batch. They hold no prompt, so that is joined from the batch's input."""

    names = ("batch", "openai", "anthropic")
    keys = frozenset({"customid"})

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._prompts: SpillMap[str] | None = None

    def read(self, record: Record, layout: Layout) -> list[Conversation] | None:
        if is_batch_request(record):
            self._remember(self._known(), record)
            self.tally.pass_over("batch requests, which hold no reply (give the results file too)")
            return []
        result, response = decoded(record.get("result")), decoded(record.get("response"))
        name = record.get("custom_id")
        if isinstance(result, dict) and "type" in result:
            body, failed = result.get("message"), result["type"] != "succeeded"
        elif isinstance(response, dict) and ("body" in response or "status_code" in response):
            body, failed = response.get("body"), int(response.get("status_code") or 200) >= 400
        elif response is None and record.get("error") and "prompt" not in layout.found:
            body, failed = None, True
        else:
            return None
        sent = record.get("body") or record.get("params") or record.get("request")
        prompt = messages.last_prompt(sent, self.tally) if sent else self._prompt(str(name))
        turns = body_turns(body, prompt, self.tally) or (body and self._bare_message(body, prompt))
        if not turns and not (failed or record.get("error")):
            raise BadRecord("the batch result holds no chat completion, response or message")
        turns = turns or [Turn("", 0, prompt, "", status="error")]
        for turn in turns:
            messages.apply_error(turn, record.get("error"))
            if failed:
                messages.mark_failed(turn)
        time = messages.first_of(body, messages.TIME_KEYS) if isinstance(body, dict) else None
        others = {key: value for key, value in record.items() if key not in _BATCH_PLUMBING}
        return alternatives(turns, {"id": name, "timestamp": time} | others)

    def _bare_message(self, body: Record, prompt: str | None) -> list[Turn]:
        return [messages.reply_turn(body, prompt, self.tally)] if isinstance(body, dict) and "content" in body else []

    def finish(self) -> Iterable[Conversation]:
        """Count the requests that have no result. Only the last results file has all of them as companions."""
        answered: SpillMap[int] = SpillMap()
        complete = False
        for record in self.context.companions() if self._prompts else ():
            if isinstance(record, dict) and not is_batch_request(record):
                answered.set(str(record.get("custom_id")), 1)
                complete = True
        if complete:
            requests = filter(is_batch_request, self.context.companions())
            missing = sum(not answered.get(str(request["custom_id"])) for request in requests)
            self.tally.pass_over("batch requests without a result (is the error file missing?)", missing)
        return ()

    def _known(self) -> SpillMap[str]:
        if self._prompts is None:
            self._prompts = SpillMap(5000)
            for request in filter(is_batch_request, self.context.companions()):
                self._remember(self._prompts, request)
        return self._prompts

    def _remember(self, prompts: SpillMap[str], request: Record) -> None:
        if prompts.get(name := str(request["custom_id"])) is None:
            prompts.set(name, messages.last_prompt(request.get("body") or request.get("params"), self.tally) or "")

    def _prompt(self, name: str) -> str | None:
        prompt = self._known().get(name)
        if prompt is None:
            self.context.notice("some batch results have no prompt; give the batch's input file too, to get domains")
        return prompt or None
