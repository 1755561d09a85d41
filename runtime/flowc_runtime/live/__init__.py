"""Everything behind the door for a live run: providers, tools and the user's code."""

from flowc_runtime.environment.secrets import Secrets
from flowc_runtime.live.connections import Connections
from flowc_runtime.live.handler import LiveEffects
from flowc_runtime.live.setup import NoProvider, Setup

__all__ = ["Connections", "LiveEffects", "NoProvider", "Secrets", "Setup"]
