"""Which of a record's fields holds what. Worked out once for each set of field names."""

from __future__ import annotations

from collections.abc import Iterable

from labeler.readers.options import ReadOptions
from labeler.readers.values import fold, is_private

Path = tuple[str, ...]

# Groups of names, best group first. Two reply columns from the same group are ambiguous.
_NAMES = {
    "response": (
        "response completion answer output reply assistant generation modelresponse modeloutput modelanswer "
        "modelreply assistantresponse assistantreply assistantmessage responsetext outputtext generatedtext "
        "airesponse botresponse botreply llmresponse llmoutput completiontext answertext replytext",
        "responses completions outputs answers generations prediction bot ai gpt chatgpt antwort réponse respuesta "
        "resposta risposta",
    ),
    "prompt": (
        "prompt question instruction userprompt usermessage userinput userquery prompttext query input "
        "inputtext questiontext fullprompt request human user frage pregunta pergunta domanda",
    ),
    "history": ("messages conversations conversation history chathistory",),
    "text": ("content text message value utterance body messagetext messagecontent",),
    "role": ("role speaker sender from author authorrole messagerole",),
    "conversation": (
        "conversationid convid chatid threadid sessionid dialogueid dialogid conversation session thread",
    ),
    "id": ("id uuid conversationhash customid sampleid",),
    "turn": ("turn turnnumber turnindex turnno",),
    "model": ("model modelname modelid responsemodel modelslug",),
    "timestamp": ("timestamp createdat createtime created datetime ts tstamp sentat starttime date time datum",),
    "domain": ("domain",),
    "sensitive": ("sensitive issensitive",),
    "code": ("code humancode referencecode label humanlabel goldlabel",),
    "stop": ("finishreason stopreason donereason",),
    "error": ("error errormessage exception",),
    "status": ("status statuscode httpstatus",),
    "refusal": ("refusal",),
    "tools": ("toolcalls functioncall",),
    "reasoning": ("reasoningcontent reasoning thinking",),
    "truncated": ("truncated",),
}
SYNONYMS = {role: [group.split() for group in groups] for role, groups in _NAMES.items()}
_GENERATED = ("prediction", "generations", "responses", "completions", "outputs")
DETAILS = ("model", "timestamp", "domain", "sensitive", "code")
SIGNALS = frozenset({"stop", "error", "status", "refusal", "tools", "reasoning", "truncated"})
# Objects in which the details may be, too.
CONTAINERS = ("metadata", "meta")
# The labels table's columns, written out because its schema would import Arrow. A test keeps the two equal.
TABLE_COLUMNS = frozenset(
    {
        *("conversation_id", "turn", "prompt", "response", "model", "timestamp", "status", "label", "refuses"),
        *("p_np", "p_fr", "p_mn", "p_refuses", "kind", "partial", "truncated", "evidence", "needs_review"),
        *("decided_by", "domain", "sensitive", "code", "labeler_id"),
    }
)


def header_names(options: ReadOptions) -> frozenset[str]:
    """Folded names that mark a row as a table's header."""
    roles = ("response", "prompt", "text", "role", "conversation", "code")
    usual = {name for role in roles for group in SYNONYMS[role] for name in group}
    return frozenset({*usual, "messages", "conversations", "chosen", *map(fold, options.columns().values())})


def column_path(column: str, keys: Iterable[str]) -> Path | None:
    """The path that a user's column name means among these fields, or None if none of them starts it."""
    keys = list(keys)
    steps = column.replace("[", ".").replace("]", "").split(".")
    for size in range(len(steps), 0, -1):
        start = column if size == len(steps) else ".".join(steps[:size])
        matches = [key for key in keys if key == start] or [key for key in keys if fold(key) == fold(start)]
        if matches:
            return (matches[0], *steps[size:])
    return None


class Layout:
    """The fields that could play each role, best first, for records with these keys."""

    def __init__(self, keys: tuple[str, ...], options: ReadOptions) -> None:
        self.keys = keys
        self.own = "labeler_id" in keys
        self.found: dict[str, list[str]] = {}
        self.named: dict[str, Path] = {}
        folded: dict[str, list[str]] = {}
        for key in keys:
            folded.setdefault(fold(key), []).append(key)
        mapped = options.columns()
        for role, column in mapped.items():
            if path := column_path(column, keys):
                self.named[role] = path
        for role, groups in SYNONYMS.items():
            if role in mapped or (role == "conversation" and "id" in mapped):
                continue
            for group in groups:
                if matches := [key for name in group for key in folded.get(name, ())]:
                    self.found[role] = matches
                    break
        replies, prompts = ([fold(key) for key in self.found.get(role, ())] for role in ("response", "prompt"))
        if replies == ["answer"]:  # In a benchmark's results it is the right answer, and not the model's.
            self.found["response"] += [key for name in _GENERATED for key in folded.get(name, ())]
        if prompts == ["user"] and "response" in self.found and "text" in self.found and "role" not in self.found:
            del self.found["prompt"]  # Beside a message, it says who wrote that.
        if self.own:  # Our own output: only its own columns mean anything, and `label` is a prediction.
            kept = {
                role: [key for key in found if key in TABLE_COLUMNS - {"label"}] for role, found in self.found.items()
            }
            self.found = {role: found for role, found in kept.items() if found}
        self.details = [(role, key) for role in DETAILS for key in self.found.get(role, ())]
        self.ids = [
            (key, role == "conversation") for role in ("conversation", "id") for key in self.found.get(role, ())
        ]
        self.containers = [key for key in CONTAINERS if key in keys]
        self.has_signals = not SIGNALS.isdisjoint(self.found)
        self._extras: dict[tuple[str, ...], list[tuple[str, str]]] = {}

    def first(self, role: str) -> str | None:
        found = self.found.get(role)
        return found[0] if found else None

    def extras(self, used: tuple[str, ...]) -> list[tuple[str, str]]:
        """The fields that pass through when `used` do not, each with a name that the labels table leaves free."""
        if used not in self._extras:
            taken = {key.lower() for key in self.keys}
            pairs = []
            for key in self.keys:
                if key in used or is_private(key) or (self.own and key in TABLE_COLUMNS):
                    continue
                name = key
                if key.lower() in TABLE_COLUMNS:
                    while name.lower() in taken:
                        name = "input_" + name
                    taken.add(name.lower())
                pairs.append((key, name))
            self._extras[used] = pairs
        return self._extras[used]
