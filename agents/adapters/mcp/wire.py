"""Repairing and bounding an MCP server's bytes before the SDK parses them.

JavaScript can cut an emoji in two, and writes the half as an escape such as `\\ud83d`. The SDK's parser refuses a whole
message for that, so the escape is replaced.

The SDK parses a message in calls that no other thread of the process can interrupt, so only a bound keeps those short.
"""

import codecs
import re
from collections.abc import AsyncIterator
from contextvars import ContextVar
from dataclasses import dataclass

import httpx2

from counterfoil.limits import MCP_BYTES_PER_BRACKET

# The SDK's stdio transport lets its caller choose only the encoding, so a codec makes the repair.
ENCODING = "counterfoil_mcp_utf_8"
# An escaped backslash and a whole pair are matched too, so that neither is taken for a half.
_ESCAPE = re.compile(rb"\\\\|\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}|(?P<half>\\ud[89a-f][0-9a-f]{2})", re.IGNORECASE)


@dataclass
class Bound:
    max_bytes: int
    exceeded: str = ""  # in words, once it has been

    def check(self, size: int, brackets: int) -> None:
        # Parsing takes time for each object and list. Counting their brackets, in text too, takes next to none.
        if size > self.max_bytes:
            self.exceeded = f"more than {self.max_bytes:,} bytes"
        elif brackets > (most := self.max_bytes // MCP_BYTES_PER_BRACKET):
            self.exceeded = f"more than {most:,} objects and lists"
        else:
            return
        raise httpx2.ReadError(self.exceeded)


# How a session's bound reaches the codec, which the SDK makes.
stdio_bound = ContextVar[Bound | None]("stdio_bound", default=None)


class _Lines:
    """Gives back whole lines only, since a chunk may end in the middle of an escape."""

    def __init__(self, bound: Bound | None) -> None:
        self.bound, self.waiting, self.size, self.brackets = bound, bytearray(), 0, 0

    def repaired(self, chunk: bytes, *, final: bool = False) -> bytes:
        self.size += len(chunk)
        self.brackets += chunk.count(b"{") + chunk.count(b"[")
        if self.bound:
            self.bound.check(self.size, self.brackets)
        end = len(chunk) if final else max(chunk.rfind(b"\n"), chunk.rfind(b"\r")) + 1
        if not end and not final:
            self.waiting += chunk
            return b""
        lines, self.waiting = bytes(self.waiting) + chunk[:end], bytearray(chunk[end:])
        return _ESCAPE.sub(lambda escape: rb"\ufffd" if escape["half"] else escape[0], lines)


class _Decoder(codecs.IncrementalDecoder):
    def __init__(self, errors: str = "strict") -> None:
        super().__init__(errors)
        self.lines = _Lines(stdio_bound.get())

    def decode(self, input: bytes, final: bool = False) -> str:  # type: ignore[override]
        return self.lines.repaired(input, final=final).decode(errors=self.errors)


_UTF_8 = codecs.lookup("utf-8")
_CODEC = codecs.CodecInfo(_UTF_8.encode, _UTF_8.decode, incrementaldecoder=_Decoder, name=ENCODING)
codecs.register({ENCODING: _CODEC}.get)


class BoundedStream(httpx2.AsyncByteStream):
    def __init__(self, stream: httpx2.AsyncByteStream, bound: Bound) -> None:
        self.stream, self.bound = stream, bound

    async def __aiter__(self) -> AsyncIterator[bytes]:
        lines = _Lines(self.bound)
        async for chunk in self.stream:
            yield lines.repaired(chunk)
        yield lines.repaired(b"", final=True)

    async def aclose(self) -> None:
        await self.stream.aclose()
