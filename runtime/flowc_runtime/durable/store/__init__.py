"""Records runs, so that they can be resumed and read back."""

from flowc_runtime.durable.store.database import StoreError
from flowc_runtime.durable.store.folder import Store
from flowc_runtime.durable.store.info import RunInfo, TimedEvent

__all__ = ["RunInfo", "Store", "StoreError", "TimedEvent"]
