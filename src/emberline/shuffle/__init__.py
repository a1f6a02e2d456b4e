"""Map outputs: how they are partitioned, written, tracked, fetched and spilled."""
