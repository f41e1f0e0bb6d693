"""A far weir that misbehaves: the real one, behind a filter that rewrites what it sends.

    far_weir.py RULES serve --stdio

RULES is a Python file, read again for each message, whose `rewrite(message, payload)` changes the message in
place and may return another payload. `PACK`, if it defines that, replaces the pack of a fetch, and `NOISE` is
written into the stream as it is.
"""

import json
import os
import runpy
import struct
import subprocess
import sys
from typing import IO, Any

HEADER = struct.Struct(">2sBxII")
Message = dict[str, Any]


def frame(mark: bytes, descriptors: int, message: Message, payload: bytes) -> bytes:
    text = json.dumps(message).encode()
    return HEADER.pack(mark, descriptors, len(text), len(payload)) + text + payload


class Filter:
    def __init__(self, rules: str, source: IO[bytes]) -> None:
        self.rules, self.source = rules, source
        self.partial: dict[int, bytes] = {}
        self.packs: dict[int, bytes] = {}

    def rewrite_stream(self, outer: Message, data: bytes, rules: dict[str, Any]) -> bytes:
        """Streams that carry no messages pass as they are."""
        stream = outer["stream"]
        if stream in self.packs:
            data, self.packs[stream] = self.packs[stream], b""
            return data
        data, whole = self.partial.pop(stream, b"") + data, b""
        while data.startswith(b"W\x01") and len(data) >= HEADER.size:
            mark, descriptors, text, extra = HEADER.unpack_from(data)
            start, end = HEADER.size + text, HEADER.size + text + extra
            if len(data) < end:
                self.partial[stream] = data
                return whole
            message, payload, data = json.loads(data[HEADER.size : start]), data[start:end], data[end:]
            if "pack_bytes" in message and "PACK" in rules:
                self.packs[outer["carried"][0]["id"]] = rules["PACK"]
                message["pack_bytes"] = len(rules["PACK"])
            payload = rules.get("rewrite", lambda *_: None)(message, payload) or payload
            whole += frame(mark, descriptors, message, payload)
        return whole + data

    def run(self) -> None:
        while len(header := self.source.read(HEADER.size)) == HEADER.size:
            mark, descriptors, text, extra = HEADER.unpack(header)
            outer, payload = json.loads(self.source.read(text)), self.source.read(extra)
            rules = runpy.run_path(self.rules)
            if outer["type"] == "data" and not (payload := self.rewrite_stream(outer, payload, rules)):
                continue
            sys.stdout.buffer.write(rules.get("NOISE", b"") + frame(mark, descriptors, outer, payload))
            sys.stdout.buffer.flush()


if __name__ == "__main__":
    real = subprocess.Popen(["weir", *sys.argv[2:]], stdout=subprocess.PIPE)
    assert real.stdout
    os.close(0)
    Filter(sys.argv[1], real.stdout).run()
