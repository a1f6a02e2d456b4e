"""Adds up a chunk's integers before a sink sees them, when the order in which that is done cannot matter."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator
from itertools import repeat

from emberline.fusion.inline.bodies import SourceText, template_of
from emberline.fusion.sinks import Combine, Fold, Sink
from emberline.records.arrays import numpy_pays
from emberline.records.chunks import Chunk, Rows
from emberline.records.shapes import packed_fields, types_of

_MOST_KEYS_PER_RECORD = 0.5


def adds(sink: Sink, source_text: SourceText) -> bool:
    """Whether all that the sink does with its values is `a + b`."""
    match sink:
        case Fold(function) | Combine(None, function):
            template = template_of(function, source_text)
            match template and template.only_expression:
                case ast.BinOp(ast.Name(a), ast.Add(), ast.Name(b)):
                    return template is not None and template.positional in ([a, b], [b, a])
    return False


def presummed(chunks: Iterable[Chunk], sink: Sink) -> Iterator[Chunk]:
    """Shorter chunks with the same effect on a sink that `adds`. It must take each before it asks for the next."""
    pays = True
    for chunk in chunks:
        if pays and all(packed_fields(chunk)) and numpy_pays(len(chunk)):
            shorter = _for_fold(chunk, sink) if isinstance(sink, Fold) else _for_combine(chunk, sink)
            pays = len(shorter) <= _MOST_KEYS_PER_RECORD * len(chunk)
            yield shorter
        else:
            yield chunk


def _for_fold(chunk: Chunk, sink: Fold) -> Chunk:
    from emberline.records.packed import subtotals

    return subtotals(chunk) if sink.empty or type(sink.value) is int else chunk


def _for_combine(chunk: Chunk, sink: Sink) -> Chunk:
    from emberline.records.ordering import sums_by_key

    if not (isinstance(sink, Combine) and type(chunk) is Rows and len(chunk.columns) == 2):
        return chunk
    sums = sums_by_key(*chunk.columns, most_keys=int(_MOST_KEYS_PER_RECORD * len(chunk)))
    # A float that is there already would be rounded at each addition.
    return sums if sums and types_of(list(map(sink.table.get, sums.columns[0], repeat(0)))) == {int} else chunk
