"""The conversations of a Claude.ai data export."""

from __future__ import annotations

import re

from labeler.readers import messages
from labeler.readers.columns import Layout
from labeler.readers.context import Conversation, Format, Record
from labeler.readers.formats.tree import Node, newest_leaf, read_tree
from labeler.readers.problems import BadRecord
from labeler.turn import Turn

# Stands for a tool block in a message's flat text, where it would pass for the assistant saying that it is unable.
_PLACEHOLDER = re.compile(r"(?:```\s*)?This block is not supported on your current device yet\.(?:\s*```)?")


class ClaudeExport(Format):
    names = ("claude",)
    keys = frozenset({"chatmessages", "datafiles"})

    def read(self, record: Record, layout: Layout) -> list[Conversation] | None:
        if "data_files" in record and "export_url" in str(record["data_files"]):
            self.context.notice("this is an export's manifest; download the zip files that it lists and give those")
            self.tally.pass_over("export manifests")
            return []
        listed = record.get("chat_messages")
        if not isinstance(listed, list):
            return None
        fields: Record = {
            "id": record.get("uuid") or record.get("id"),
            "timestamp": record.get("created_at"),
            "title": record.get("name"),
            **{key: record[key] for key in ("model", "domain", "sensitive") if key in record},
        }
        if not listed:
            return [Conversation([], fields)]
        known = {message.get("uuid") for message in listed} - {None}
        linked = len(known) == len(listed) and any(message.get("parent_message_uuid") in known for message in listed)
        nodes: dict[object, Node] = {}
        previous: object = None
        for number, message in enumerate(listed, 1):
            key = message["uuid"] if linked else number
            nodes[key] = self._node(message, message.get("parent_message_uuid", previous) if linked else previous)
            previous = key
        leaf = record.get("current_leaf_message_uuid")
        leaf = leaf if leaf in nodes else newest_leaf(nodes)
        return read_tree(nodes, leaf, fields, self._turn, self.context, merge=False)

    def _node(self, message: Record, parent: object) -> Node:
        role = messages.role_named(message.get("sender") or message.get("role"))
        if role is None:
            raise BadRecord(f"a message has the unknown sender {str(message.get('sender'))[:40]!r}")
        prompt = messages.Content().add(_blocks(message), self.tally).text if role == "user" else None
        return Node(parent, role, message.get("created_at"), message, prompt or None)

    def _turn(self, group: list[Record], prompt: str | None) -> tuple[Turn, Record]:
        (message,) = group
        reply = {"content": _blocks(message), "stop_reason": message.get("stop_reason")}
        return messages.reply_turn(reply, prompt, self.tally), {"created_at": message.get("created_at")}


def _blocks(message: Record) -> object:
    """The content blocks. The flat text mixes in reasoning and placeholders, so it serves only when there are none."""
    if message.get("content"):
        return message["content"]
    text, tools = _PLACEHOLDER.subn("", message.get("text") or "")
    return [text.strip(), {"type": "tool_use"}] if tools else text
