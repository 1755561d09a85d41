"""Records runs, so that they can be resumed and read back."""

from flowc_runtime.durable.info import RunInfo, TimedEvent
from flowc_runtime.durable.store.database import StoreError
from flowc_runtime.durable.store.folder import Store

__all__ = ["RunInfo", "Store", "StoreError", "TimedEvent"]
