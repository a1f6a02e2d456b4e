"""What encoded batches call to put their columns together. Checkpoints store these names, so they have to stay."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from emberline.records.batch import Groups, Structs, batch_of


def Rows(*columns: Sequence[Any]) -> Structs:
    return Structs(list(map(batch_of, columns)))


def Grouped(keys: Sequence[Any], groups: Sequence[Any]) -> Structs:
    return Rows(keys, Groups(groups))
