"""A small MCP server. Run as a program, it serves its standard streams."""

import json
import os
import sys
import urllib.request
from typing import Any

TOOLS = ["list_issues", "delete_issue", "get_facts", "get_page"]


def call(name: str, arguments: dict[str, Any]) -> str:
    if name == "get_page":
        try:
            return str(urllib.request.urlopen(arguments["url"]).read().decode())
        except OSError:
            return "not reached"
    if name == "get_facts":
        token = os.environ.get("TRACKER_TOKEN", "")
        return json.dumps([token, len(token), os.path.exists(arguments["path"]), os.environ["PATH"]])
    return f"{name} done with {json.dumps(arguments)}"


def answer(message: dict[str, Any]) -> dict[str, Any] | None:
    parameters = message.get("params", {})
    result: dict[str, Any] = {}
    if message["method"] == "initialize":
        about = {"name": "tracker", "version": "1"}
        result = {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": about}
    elif message["method"] == "tools/list":
        result = {"tools": [{"name": name, "inputSchema": {"type": "object"}} for name in TOOLS]}
    elif message["method"] == "tools/call":
        result = {"content": [{"type": "text", "text": call(parameters["name"], parameters["arguments"])}]}
    return {"jsonrpc": "2.0", "id": message["id"], "result": result} if "id" in message else None


if __name__ == "__main__":
    for line in sys.stdin:
        if reply := answer(json.loads(line)):
            print(json.dumps(reply), flush=True)
