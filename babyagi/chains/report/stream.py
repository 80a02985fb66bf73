"""Buffers the text that a background task produces, for a consumer that reads it line by line."""

import asyncio
from collections.abc import AsyncIterator, Callable, Coroutine
from typing import Any

TextCallback = Callable[[str], None]


class TextStream:
    def __init__(self, producer: Callable[[TextCallback], Coroutine[Any, Any, None]]) -> None:
        self._chunks: asyncio.Queue[str | None] = asyncio.Queue()
        self.producer_task = asyncio.create_task(producer(self._chunks.put_nowait))
        self.producer_task.add_done_callback(lambda task: self._chunks.put_nowait(None))

    async def iter_line_batches(self) -> AsyncIterator[list[str]]:
        """Yield the complete lines received since the previous batch, then raise the producer's error, if any."""
        buffer = ""
        while (chunk := await self._chunks.get()) is not None:
            buffer += chunk
            if self._chunks.empty() and "\n" in buffer:
                *lines, buffer = buffer.split("\n")
                yield lines
        await self.producer_task
        if buffer:
            yield buffer.removesuffix("\n").split("\n")

    async def iter_lines(self) -> AsyncIterator[str]:
        async for lines in self.iter_line_batches():
            for line in lines:
                yield line
