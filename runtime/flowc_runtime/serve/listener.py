"""Accepts connections while there is room. The others wait in the system's own queue."""

from __future__ import annotations

import asyncio
import socket
from collections.abc import Callable

from flowc_runtime.serve.open_files import OpenFiles

_PAUSE_SECONDS = 0.1


class _Connection(socket.socket):
    files: OpenFiles | None = None

    def close(self) -> None:
        super().close()
        if files := self.files:
            self.files = None
            files.remove_connection()


async def accept(
    listener: socket.socket, protocol: Callable[[], asyncio.Protocol], files: OpenFiles
) -> None:
    """Until it is cancelled."""
    loop, starting = asyncio.get_running_loop(), set[asyncio.Task[object]]()
    listener.setblocking(False)
    while True:
        await files.add_connection()
        try:
            accepted, _ = await loop.sock_accept(listener)
        except OSError:  # The client has left, or other code has used up the files.
            files.remove_connection()
            await asyncio.sleep(_PAUSE_SECONDS)
            continue
        connection = _Connection(proto=socket.IPPROTO_TCP, fileno=accepted.detach())
        connection.files = files
        task = asyncio.create_task(loop.connect_accepted_socket(protocol, connection))
        starting.add(task)
        task.add_done_callback(starting.discard)
