"""Bokeh's server, where only its user can reach it."""

import asyncio
import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from threading import Event

from bokeh.server.server import BaseServer
from bokeh.server.tornado import BokehTornado
from bokeh.server.util import bind_sockets
from tornado.httpserver import HTTPServer
from tornado.ioloop import IOLoop

from nroy.errors import InputError
from nroy.explore.page import Page
from nroy.explore.trial import Trials

_HOST = "127.0.0.1"


@asynccontextmanager
async def serving(trials: Trials, port: int = 0) -> AsyncIterator[str]:
    """Yields the page's address. Its path is a secret, since a cluster's login node has other users."""
    path = f"/{secrets.token_hex(16)}"
    try:
        sockets, port = bind_sockets(_HOST, port)
    except OSError as error:
        raise InputError(f"Port {port} cannot be used: {error.strerror}. Choose another.") from None
    application = BokehTornado(
        {path: lambda document: Page(trials).add_to(document)},
        extra_websocket_origins=[f"{_HOST}:*", "localhost:*"],
        use_index=False,
        redirect_root=False,
    )
    http = HTTPServer(application)
    http.add_sockets(sockets)
    server, stopping = BaseServer(IOLoop.current(), application, http), Event()
    server.start()
    preparing = asyncio.create_task(asyncio.to_thread(trials.prepare, stopping))
    try:
        yield f"http://{_HOST}:{port}{path}"
    finally:
        stopping.set()
        http.stop()
        await preparing
