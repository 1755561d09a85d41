"""Records runs, so that they can be resumed and read back."""

from flowc_runtime.durable.info import RunInfo, TimedEvent
from flowc_runtime.durable.store.chat_folders import ChatInfo
from flowc_runtime.durable.store.errors import RunBusy, RunNotFound, StoreError
from flowc_runtime.durable.store.folder import Store

__all__ = [
    "ChatInfo",
    "RunBusy",
    "RunInfo",
    "RunNotFound",
    "Store",
    "StoreError",
    "TimedEvent",
]
