"""Steps, effects, keys and limits: deterministic asyncio, with no clock or I/O."""
