"""Conversations with branches, where a reply was regenerated or a message edited."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from labeler.readers.context import Context, Conversation, Record
from labeler.turn import Turn


@dataclass(slots=True)
class Node:
    """A message. `role` is "user", "assistant" for anything that is part of a reply, or None."""

    parent: Any
    role: str | None
    time: Any
    message: Record
    prompt: str | None = None


# Makes one turn, and the fields that describe it, from consecutive assistant messages and the prompt before them.
MakeTurn = Callable[[list[Record], str | None], tuple[Turn, Record]]


def newest_leaf(nodes: dict[Any, Node]) -> Any:
    """The end of the branch that was written last. Messages without times count as being in order."""
    parents = {node.parent for node in nodes.values()}
    leaves = [key for key in nodes if key not in parents] or list(nodes)
    timed = all(nodes[key].time is not None for key in leaves)
    return max(reversed(leaves), key=lambda key: nodes[key].time) if timed else leaves[-1]


def read_tree(
    nodes: dict[Any, Node], leaf: Any, fields: Record, make_turn: MakeTurn, context: Context, *, merge: bool
) -> list[Conversation]:
    """The branch that ends at `leaf`, then under --all-branches what is new in each of the others.

    A side branch is a conversation of its own whose turns keep their place in the dialogue. With
    `merge`, consecutive assistant messages are one reply.
    """
    parents = {node.parent for node in nodes.values()}
    # For each message walked: the number of replies up to it, the prompt in force, and whether a reply is open.
    walked: dict[Any, tuple[int, str | None, bool]] = {}
    conversations: list[Conversation] = []
    for index, end in enumerate([leaf, *(key for key in nodes if key not in parents and key != leaf)]):
        path: dict[Any, Node] = {}
        while end in nodes and end not in walked and end not in path:
            path[end] = nodes[end]
            end = nodes[end].parent
        count, prompt, is_open = walked.get(end, (0, None, False))
        groups: list[tuple[int, str | None, list[Record]]] = []
        for key, node in reversed(path.items()):
            if node.role == "user":
                prompt, is_open = node.prompt, False
            elif node.role == "assistant":
                if not (is_open and groups):
                    count += not is_open
                    groups.append((count, prompt, []))
                groups[-1][2].append(node.message)
                is_open = merge
            walked[key] = count, prompt, is_open
        if index and not context.options.all_branches:
            context.tally.pass_over("replies on other branches (--all-branches reads them)", len(groups))
        elif groups or not index:
            conversation = Conversation([], fields, notes=[], history=not index)
            conversation.branch = f"/branch-{len(conversations)}" if index else ""
            for number, asked, group in groups:
                turn, notes = make_turn(group, asked)
                turn.turn = number if index else 0
                conversation.turns.append(turn)
                conversation.notes.append(notes)  # type: ignore[union-attr]
            conversations.append(conversation)
    return conversations
