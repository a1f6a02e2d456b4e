"""Reads the plans that go to the server, to learn which RDDs they need and whether they show their input's order.

A plan is boiled down to its words: the kinds of its relations, and the words of its names, paths and SQL. A word that
only happens to be there can make an RDD run sooner or a query use one core. It never changes a result.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

Message = Any
"""Of Spark Connect's protocol."""

_WORD = re.compile(r"\w+")
_FIRST_WORD = re.compile(r"(?:\s|\(|--[^\n]*|/\*.*?\*/)*+(\w+)", re.DOTALL)
_QUERIES = frozenset({"select", "with", "values", "table", "from"})
_WITHOUT_DATA = frozenset({"cache", "desc", "describe", "drop", "explain", "set", "show", "uncache", "use"})

_MIXING = frozenset({"aggregate", "group", "join", "sort", "order", "count", "sum", "avg", "describe", "summary"})
_SORTING = frozenset({"sort", "order"})
_BY_POSITION = frozenset(
    "any_value array_agg collect_list deduplicate first first_value last last_value listagg "  # noqa: SIM905
    "monotonically_increasing_id rand randn random sample sample_by string_agg tablesample".split()
)
_ROW_BY_ROW = frozenset(
    "drop drop_na fill_na filter hint map_partitions project replace sample subquery_alias to_df to_schema "  # noqa: SIM905
    "with_columns with_columns_renamed".split()
)
_AT_THE_END = frozenset({"html_string", "limit", "offset", "show_string", "tail"})
_RENAMING = frozenset({"drop", "project", "subquery_alias", "to_df", "with_columns", "with_columns_renamed"})


def words_of(message: Message) -> set[str]:
    words: set[str] = set()
    for part in parts_of(message):
        if part.DESCRIPTOR.name == "Relation":
            words.add(kind_of(part))
        for field, value in part.ListFields():
            if field.type == field.TYPE_STRING:
                words.update(words_in(value if isinstance(value, str) else " ".join(value)))
    return words


def words_in(text: str) -> list[str]:
    return _WORD.findall(text.lower())


def parts_of(message: Message) -> Iterator[Message]:
    stack = [message]
    while stack:
        yield (part := stack.pop())
        for field, value in part.ListFields():
            if field.type == field.TYPE_MESSAGE:
                items = [value] if hasattr(value, "ListFields") else value.values() if hasattr(value, "keys") else value
                stack += [item for item in items if hasattr(item, "ListFields")]


def kind_of(relation: Message) -> str:
    return str(relation.WhichOneof("rel_type"))


def statement_of(plan: Message) -> str:
    """The first word of the SQL that a plan runs as a command. It is empty for any other plan."""
    if not plan.command.HasField("sql_command"):
        return ""
    relation = plan.command.sql_command.input
    match = _FIRST_WORD.match((relation.with_relations.root if kind_of(relation) != "sql" else relation).sql.query)
    return match[1].lower() if match else "?"


def reads_rows(plan: Message, words: set[str]) -> bool:
    """A query that is sent as a command is only checked. It runs at an action."""
    if statement := statement_of(plan):
        return "insert" in words if statement in _QUERIES else statement not in _WITHOUT_DATA
    if plan.HasField("command"):
        return not str(plan.command.WhichOneof("command_type")).startswith(("create_dataframe_view", "register", "ml"))
    return kind_of(plan.root) != "catalog"


def shows_order(plan: Message, words: set[str]) -> bool:
    """Whether the result could differ if Sail's threads mixed up the rows on their way."""
    if words & _BY_POSITION or not words & _MIXING:
        return True
    command = plan.command.WhichOneof("command_type")
    top = getattr(getattr(plan.command, command), "input", plan.root) if command else plan.root
    core = next((each for each in descend(top) if kind_of(each) not in _AT_THE_END | _RENAMING), top)
    is_sorted_midway = bool(words & _SORTING) and kind_of(core) not in ("sort", "sql")
    return is_sorted_midway or any(part.DESCRIPTOR.name in ("Limit", "Offset", "Tail") for part in parts_of(core))


def descend(relation: Message) -> Iterator[Message]:
    """A relation and those beneath it, for as long as each has one input."""
    while relation.WhichOneof("rel_type"):
        yield relation
        if "input" not in (node := getattr(relation, kind_of(relation))).DESCRIPTOR.fields_by_name:
            return
        relation = node.input


def partitioning_of(relation: Message) -> Message | None:
    """The node that sets the partitions of the result, if the program has asked for certain ones."""
    for each in descend(relation):
        kind = kind_of(each)
        if kind in ("repartition", "repartition_by_expression") or (kind == "range" and each.range.num_partitions):
            return getattr(each, kind)
        if kind not in _ROW_BY_ROW and not (kind == "sort" and not each.sort.is_global):
            break
    return None
