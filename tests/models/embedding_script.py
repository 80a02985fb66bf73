"""Embed one text in a new process, and print the vector's length and the run's notices."""

import asyncio

from babyagi.models.minilm import MiniLM
from babyagi.run import ensure_run


async def main():
    async with ensure_run("embed") as run:
        print(len((await MiniLM().embed(["hello"]))[0]), *run.state.emitted_notices)


asyncio.run(main())
