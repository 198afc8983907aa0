"""Sockets: listening, and the limits on connections that uvicorn leaves to a proxy."""

import asyncio
import os
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from http import HTTPStatus
from typing import Any

import uvicorn
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from affinet.base.errors import InputError
from affinet.server.limits import MAX_HEAD_BYTES, MAX_PIPELINED, Limits, busy
from affinet.server.wire import refusal

_LONG_HEAD = f"the address and headers are longer than {MAX_HEAD_BYTES:,} bytes: ask in parts, or in a body"


def listen(host: str, port: int) -> socket.socket:
    if not host:
        raise InputError("the host is empty: use 127.0.0.1, or 0.0.0.0 for every interface")
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        address = socket.getaddrinfo(host, port, family, socket.SOCK_STREAM)[0][4]
        return socket.create_server(address, family=family)
    except (socket.gaierror, UnicodeError):
        raise InputError(f"cannot listen on {host}: there is no such host") from None
    except OSError as error:
        cause = os.strerror(error.errno or 0)
        raise InputError(f"cannot listen on {host} port {port}: {cause}. See --host and --port") from None


@contextmanager
def answering(app: ASGIApp, listener: socket.socket, limits: Limits) -> Iterator[None]:
    """Answer on a thread of its own. On leaving, stop listening and finish the requests under way."""
    config = uvicorn.Config(
        app,
        http=partial(_Connection, limits),  # type: ignore[arg-type]
        ws="none",
        lifespan="off",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=limits.idle_seconds,
        timeout_graceful_shutdown=limits.drain_seconds,
    )
    server = uvicorn.Server(config)
    thread = threading.Thread(target=server.run, args=([listener],), name="affinet-http")
    thread.start()
    try:
        yield
    finally:
        server.should_exit = True
        thread.join()


class _Connection(HttpToolsProtocol):
    """Bounds the connections, the size and time of a request's head, and the time of an unread answer."""

    def __init__(self, limits: Limits, **uvicorns: Any) -> None:
        super().__init__(**uvicorns)
        self._limits = limits
        self._unused = 0  # bytes since the last that reached the application
        self._in_head = False
        self._patience: asyncio.TimerHandle | None = None
        self._stall: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        if len(self.connections) > self._limits.connections:
            self._refuse(busy("there are too many connections"))
        self._expect_head()

    def connection_lost(self, exc: Exception | None) -> None:
        for timer in filter(None, (self._patience, self._stall)):
            timer.cancel()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        self._unused += len(data)
        super().data_received(data)
        if self._unused > MAX_HEAD_BYTES:
            self._refuse(HTTPException(431, _LONG_HEAD))
        elif self.cycle is None or self.cycle.response_complete:
            self._expect_head()

    def on_message_begin(self) -> None:
        self._in_head = True
        super().on_message_begin()

    def on_headers_complete(self) -> None:
        size = len(self.url) + sum(len(name) + len(value) for name, value in self.headers)
        if size > MAX_HEAD_BYTES or len(self.pipeline) >= MAX_PIPELINED:
            self._refuse(HTTPException(431, _LONG_HEAD))
            raise ValueError(_LONG_HEAD)  # which stops the parser
        if self._patience:
            self._patience.cancel()
        self._unused, self._in_head, self._patience = 0, False, None
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._unused = 0
        super().on_body(body)

    def send_400_response(self, msg: str) -> None:
        self._refuse(HTTPException(400, "this is not valid HTTP/1.1: is the address percent-encoded?"))

    def pause_writing(self) -> None:
        self._stall = self.loop.call_later(self._limits.body_seconds, self.transport.abort)
        super().pause_writing()

    def resume_writing(self) -> None:
        if self._stall:
            self._stall.cancel()
        super().resume_writing()

    def _expect_head(self) -> None:
        """The same time serves to discard the rest of a body that was refused."""
        self._patience = self._patience or self.loop.call_later(self._limits.head_seconds, self._give_up)

    def _give_up(self) -> None:
        if self._in_head:
            seconds = self._limits.head_seconds
            self._refuse(HTTPException(408, f"the headers did not arrive within {seconds:g} seconds"))
        self.transport.close()

    def _refuse(self, error: HTTPException) -> None:
        """While an earlier request is unanswered, just close: the refusal would pass for its answer."""
        behind = self.pipeline or (self._in_head and self.cycle and not self.cycle.response_complete)
        if not (behind or self.transport.is_closing()):
            response, status = refusal(error), HTTPStatus(error.status_code)
            lines = [f"HTTP/1.1 {status} {status.phrase}".encode(), *map(b": ".join, response.raw_headers)]
            self.transport.write(b"\r\n".join([*lines, b"connection: close", b"", bytes(response.body)]))
        self.transport.close()
