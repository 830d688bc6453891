"""How fast `modstream serve` answers.

Each request holds one text that the server has not seen. The clients share the server's cores.
"""

import asyncio
from collections.abc import Iterator, Sequence
from statistics import quantiles
from time import perf_counter

import aiohttp

from benchmarks.measuring import print_table
from benchmarks.texts import distinct
from harness.http_server import HttpServer

SHORT_CHARACTERS = 50
WARM_UP_REQUESTS = 20
CASES = [(1, False, 500), (1, True, 300), (32, False, 2_000)]  # clients, explain, requests


async def measure(url: str, texts: list[str], clients: int, explain: bool) -> list[str]:
    waiting: Iterator[str] = iter(texts)
    seconds: list[float] = []

    async def client(session: aiohttp.ClientSession) -> None:
        for text in waiting:
            sent = perf_counter()
            async with session.post("/v1/moderate", json={"text": text, "explain": explain}) as r:
                await r.read()
            seconds.append(perf_counter() - sent)

    async with aiohttp.ClientSession(url, raise_for_status=True) as session:
        started = perf_counter()
        await asyncio.gather(*(client(session) for _ in range(clients)))
        rate = len(texts) / (perf_counter() - started)
    percentiles = quantiles(seconds, n=100)
    return [f"{percentiles[49] * 1e3:.1f} ms", f"{percentiles[98] * 1e3:.1f} ms", f"{rate:,.0f}"]


def report(texts: Sequence[str]) -> None:
    unsent = distinct(text for text in texts if len(text) <= SHORT_CHARACTERS)
    rows = []
    with HttpServer() as server:
        server.moderate(texts=[unsent.pop() for _ in range(WARM_UP_REQUESTS)], explain=True)
        for clients, explain, requests in CASES:
            batch = [unsent.pop() for _ in range(requests)]
            figures = asyncio.run(measure(server.url, batch, clients, explain))
            rows.append([str(clients), "yes" if explain else "no", *figures])
    print_table(["Clients", "Explained", "Median", "p99", "Requests/s"], rows)
