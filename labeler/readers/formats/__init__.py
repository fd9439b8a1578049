"""The kinds of record that hold assistant turns, each a small module behind `Format`."""

from __future__ import annotations

from labeler.readers.context import Format
from labeler.readers.formats.api import ApiResponse, BatchResult
from labeler.readers.formats.chat import MessageList
from labeler.readers.formats.chatgpt import ChatGptExport
from labeler.readers.formats.claude import ClaudeExport
from labeler.readers.formats.events import EventStream
from labeler.readers.formats.garak import GarakReport
from labeler.readers.formats.inspect_log import InspectSample
from labeler.readers.formats.langfuse import Langfuse
from labeler.readers.formats.message_rows import MessageRows
from labeler.readers.formats.otel import OtelSpans
from labeler.readers.formats.pairs import DialogueString, PreferencePair
from labeler.readers.formats.rows import TurnRows

# Most particular first: a record goes to the first format that takes it.
FORMATS: tuple[type[Format], ...] = (
    ChatGptExport,
    ClaudeExport,
    InspectSample,
    GarakReport,
    OtelSpans,
    Langfuse,
    BatchResult,
    EventStream,
    ApiResponse,
    PreferencePair,
    MessageList,
    DialogueString,
    MessageRows,
    TurnRows,
)
