from support.live_runs import server

__all__ = ["server"]
