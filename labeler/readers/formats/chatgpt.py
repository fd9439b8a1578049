"""The conversations of a ChatGPT data export."""

from __future__ import annotations

import re

from labeler.readers import messages
from labeler.readers.columns import Layout
from labeler.readers.context import Conversation, Format, Record
from labeler.readers.formats.tree import Node, newest_leaf, read_tree
from labeler.turn import Turn

_VISIBLE = ("text", "multimodal_text")
_REASONING = ("thoughts", "reasoning_recap")
_PROFILE = ("user_editable_context", "model_editable_context")
# The app shows an entity's name in place of its marker, and a link in place of a citation's.
_ENTITY = re.compile('\ue200entity\ue202\\["[^"]*", ?"([^"]*)"[^\ue200\ue201]*\ue201')
_CITATION = re.compile(" ?\ue200[^\ue200\ue201]*\ue201|[\ue200-\ue206]|【\\d[^【】]{0,20}†[^【】]*】")


class ChatGptExport(Format):
    names = ("chatgpt",)
    keys = frozenset({"mapping"})

    def read(self, record: Record, layout: Layout) -> list[Conversation] | None:
        mapping = record.get("mapping")
        if not isinstance(mapping, dict) or not all(isinstance(node, dict) for node in mapping.values()):
            return None
        fields: Record = {
            "id": record.get("conversation_id") or record.get("id"),
            "model": record.get("default_model_slug"),
            "timestamp": record.get("create_time"),
            **{key: record[key] for key in ("title", "domain", "sensitive") if key in record},
        }
        if not mapping:
            return [Conversation([], fields)]
        listed = {child: key for key, node in mapping.items() for child in node.get("children") or ()}
        nodes = {key: self._node(node, node.get("parent") or listed.get(key)) for key, node in mapping.items()}
        leaf = record.get("current_node")
        if leaf not in nodes:
            self.context.notice("some conversations do not mark their current branch, so the newest was read")
            leaf = newest_leaf(nodes)
        return read_tree(nodes, leaf, fields, self._turn, self.context, merge=True)

    def _node(self, node: Record, parent: str | None) -> Node:
        message = node.get("message") or {}
        metadata, content = message.get("metadata") or {}, message.get("content") or {}
        role = (message.get("author") or {}).get("role")
        hidden = metadata.get("is_visually_hidden_from_conversation") or metadata.get("is_user_system_message")
        if hidden or content.get("content_type") in _PROFILE or role not in ("user", "assistant"):
            role = None
        prompt = messages.Content().add(content.get("parts"), self.tally).text if role == "user" else None
        return Node(parent, role, message.get("create_time"), message, prompt or None)

    def _turn(self, group: list[Record], prompt: str | None) -> tuple[Turn, Record]:
        parts: list[object] = []
        failed = False
        shown = group[-1]
        for message in group:
            content = message.get("content") or {}
            kind = content.get("content_type", "text")
            if kind in _REASONING or message.get("channel") == "analysis":
                parts.append({"type": "reasoning"})
            elif kind == "system_error":
                failed = True
            elif message.get("recipient") not in (None, "all") or kind not in _VISIBLE:
                parts.append({"type": "tool_use"})
            elif text := messages.Content().add(content.get("parts"), self.tally).text:
                parts.append(_CITATION.sub("", _ENTITY.sub(r"\1", text)))
                shown = message
        metadata = shown.get("metadata") or {}
        ending = (metadata.get("finish_details") or {}).get("type")
        reply = {"content": parts, "model": metadata.get("model_slug"), "finish_reason": ending}
        turn = messages.reply_turn(reply, prompt, self.tally)
        if failed and turn.status != "ok":
            messages.mark_failed(turn)
        return turn, {"create_time": shown.get("create_time")}
