"""A real `affinet serve` process, and a client that is light enough to share its cores."""

import asyncio
import json
import os
import re
import secrets
import subprocess
import sys
import time
from contextlib import contextmanager
from urllib.parse import urlencode, urlsplit

import uvloop

KEY = secrets.token_urlsafe()
run = uvloop.run


@contextmanager
def served(folder, *options, killed=False):
    """Yield the server's address. Its log goes beside the folder. It ends gracefully unless `killed`."""
    command = [sys.executable, "-m", "affinet", "serve", folder, "--port", "0", *map(str, options)]
    log = folder.with_suffix(".log")
    with log.open("w") as stderr:
        process = subprocess.Popen(command, stderr=stderr, env=os.environ | {"AFFINET_API_KEY": KEY})
    try:
        while not (ready := re.search(r'"ready", "url": "(.*?)"', log.read_text())):
            if process.poll() is not None:
                sys.exit(log.read_text())
            time.sleep(0.02)
        yield ready[1]
    finally:
        (process.kill if killed else process.terminate)()
        if process.wait() and not killed:
            sys.exit(f"the server ended with status {process.returncode}:\n{log.read_text()}")


def request(path, body=None, **query):
    """A request's bytes, which can be made ahead of time."""
    content = b"" if body is None else json.dumps(body).encode()
    line = f"{'POST' if content else 'GET'} {path}?{urlencode(query)} HTTP/1.1"
    headers = "Host: localhost", f"Authorization: Bearer {KEY}", f"Content-Length: {len(content)}"
    return "\r\n".join([line, *headers, "", ""]).encode() + content


class Client:
    """It opens another connection whenever all are busy, so a slow answer never holds back a request."""

    def __init__(self, url):
        self._address, self._idle = urlsplit(url), []
        self.failures = 0

    async def send(self, message):
        """The body of the answer, or None for a failure."""
        while self._idle and self._idle[-1][0].at_eof():
            self._idle.pop()[1].close()
        try:
            address = self._address.hostname, self._address.port
            reader, writer = self._idle.pop() if self._idle else await asyncio.open_connection(*address)
            writer.write(message)
            head = await reader.readuntil(b"\r\n\r\n")
            body = await reader.readexactly(int(re.search(rb"content-length: (\d+)", head)[1]))
            self._idle.append((reader, writer))
        except (OSError, asyncio.IncompleteReadError):
            head = b""
        if head.startswith(b"HTTP/1.1 200"):
            return body
        self.failures += 1
        return None

    async def get(self, path, **query):
        return json.loads(await self.send(request(path, **query)) or "null")

    async def usage(self):
        """The server's CPU seconds and resident bytes."""
        text = (await self.send(request("/metrics"))).decode()
        names = "process_cpu_seconds_total", "process_resident_memory_bytes"
        return [float(re.search(rf"^{name} (.*)", text, re.MULTILINE)[1]) for name in names]


async def on_schedule(work, inputs, moments):
    """Start each `work(input)` at its moment, come what may. Return the seconds from then to each end."""
    started, waits = time.perf_counter(), []

    async def timed(value, due):
        await work(value)
        waits.append(time.perf_counter() - due)

    async with asyncio.TaskGroup() as tasks:
        for moment, value in zip(moments, inputs, strict=False):
            while (early := started + moment - time.perf_counter()) > 0:
                await asyncio.sleep(max(early, 0.001))  # the loop counts in milliseconds
            tasks.create_task(timed(value, started + moment))
    return waits
