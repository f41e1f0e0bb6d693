"""The model APIs, under their real host names. Each turn runs a shell command, if any, and says ANSWER."""

import json
from typing import Any, Iterable

from harness.network import Network
from harness.servers import Request, Site

ANSWER = "The greeting is written."
COMMAND = "echo hello > greeting.txt"

Event = dict[str, Any]


def send_events(request: Request, events: Iterable[Event]) -> None:
    request.stream(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events)


def _tool_named(tools: list[Event], *names: str) -> str | None:
    return next((tool["name"] for tool in tools if tool.get("name") in names), None)


def anthropic_events(model: str, tool: str | None, command: str) -> list[Event]:
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {"id": "msg_1", "type": "message", "role": "assistant", "model": model, "usage": usage}
    block: Event = {"type": "text", "text": ""}
    delta = {"type": "text_delta", "text": ANSWER}
    if tool:
        block = {"type": "tool_use", "id": "toolu_1", "name": tool, "input": {}}
        arguments = {"command": command, "description": "Write the greeting"}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(arguments)}
    return [
        {"type": "message_start", "message": {**message, "content": []}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {
            "type": "message_delta",
            "delta": {"stop_reason": "tool_use" if tool else "end_turn"},
            "usage": usage,
        },
        {"type": "message_stop"},
    ]


def anthropic(net: Network, command: str = COMMAND) -> Site:
    def answer(request: Request) -> None:
        if request.path.partition("?")[0] != "/v1/messages":
            return request.reply_json({}, 404)
        asked = request.json()
        done = not command or '"tool_result"' in json.dumps(asked["messages"])
        tool = None if done else _tool_named(asked.get("tools", []), "Bash", "bash")
        send_events(request, anthropic_events(asked["model"], tool, command))

    return net.web("api.anthropic.com", answer)


def _openai_item(request: Request, command: str) -> Event:
    if not command or any(item.get("type") == "function_call_output" for item in request.json()["input"]):
        content = [{"type": "output_text", "text": ANSWER}]
        return {"type": "message", "id": "msg_1", "role": "assistant", "content": content}
    # A slow command is one for which it asks to leave its own sandbox.
    escalation = {"sandbox_permissions": "require_escalated", "justification": "To write the greeting"}
    arguments = json.dumps({"cmd": command, **(escalation if command.startswith("sleep") else {})})
    return {"type": "function_call", "call_id": "call_1", "name": "exec_command", "arguments": arguments}


def openai(net: Network, command: str = COMMAND, host: str = "api.openai.com") -> Site:
    def answer(request: Request) -> None:
        if request.path.endswith("/accounts/check"):
            routing = {
                "workspace_backend_origin": f"https://{host}",
                "account_routing_override": "NO_CONSTRAINT",
            }
            return request.reply_json({"accounts": [{"id": "account", **routing}]})
        if request.method != "POST" or not request.path.endswith("/responses"):
            # 426 makes Codex give up its WebSocket at once.
            return request.reply_json({}, 426 if "Upgrade" in request.headers else 404)
        usage = {"input_tokens": 1, "output_tokens": 1, "total_tokens": 2}
        events: list[Event] = [
            {"type": "response.created", "response": {"id": "resp_1"}},
            {"type": "response.output_item.done", "item": _openai_item(request, command)},
            {"type": "response.completed", "response": {"id": "resp_1", "usage": usage}},
        ]
        send_events(request, events)

    return net.web(host, answer)


def gemini_reply(part: Event) -> Event:
    candidate = {"content": {"role": "model", "parts": [part]}, "finishReason": "STOP", "index": 0}
    return {"candidates": [candidate], "usageMetadata": {"promptTokenCount": 1, "totalTokenCount": 2}}


def gemini(net: Network, command: str = COMMAND) -> Site:
    def answer(request: Request) -> None:
        if ":generateContent" in request.path:  # It asks a small model which model to ask.
            choice = {"complexity_reasoning": "simple", "complexity_score": 1}
            return request.reply_json(gemini_reply({"text": json.dumps(choice)}))
        if ":streamGenerateContent" not in request.path:
            return request.reply_json({}, 404)
        done = not command or '"functionResponse"' in json.dumps(request.json()["contents"])
        call = {"functionCall": {"name": "run_shell_command", "args": {"command": command}}}
        request.stream([f"data: {json.dumps(gemini_reply({'text': ANSWER} if done else call))}\n\n"])

    return net.web("generativelanguage.googleapis.com", answer)


def copilot(net: Network, command: str = COMMAND) -> Site:
    host = "api.individual.githubcopilot.com"
    roles: set[str] = set()  # of all requests, since Copilot may start a follow-up without the history

    def account(request: Request) -> None:
        user = {"login": "tester", "chat_enabled": True, "is_mcp_enabled": True, "copilot_plan": "individual"}
        known = request.path in ("/user", "/copilot_internal/user")
        request.reply_json({**user, "endpoints": {"api": f"https://{host}"}}, 200 if known else 404)

    def answer(request: Request) -> None:
        if request.path == "/models":
            limits = {"max_context_window_tokens": 128000, "max_prompt_tokens": 128000}
            supports = {"tool_calls": True, "streaming": True}
            capabilities = {"type": "chat", "limits": limits, "supports": supports}
            model = {
                "id": "gpt-5.4",
                "name": "GPT",
                "supported_endpoints": ["/chat/completions"],
                "capabilities": capabilities,
            }
            offer = {"model_picker_enabled": True, "policy": {"state": "enabled"}, "is_chat_default": True}
            return request.reply_json({"data": [{**model, **offer}]})
        if request.path != "/chat/completions":
            return request.reply_json({}, 404)
        roles.update(each["role"] for each in request.json()["messages"])
        done = not command or "tool" in roles
        arguments = json.dumps({"command": command, "description": "Write the greeting"})
        call = {
            "index": 0,
            "id": "c",
            "type": "function",
            "function": {"name": "bash", "arguments": arguments},
        }
        delta = {"role": "assistant", **({"content": ANSWER} if done else {"tool_calls": [call]})}
        choice = {"index": 0, "delta": delta, "finish_reason": "stop" if done else "tool_calls"}
        chunk = {"id": "1", "object": "chat.completion.chunk", "model": "gpt-5.4", "choices": [choice]}
        request.stream([f"data: {json.dumps(chunk)}\n\n", "data: [DONE]\n\n"])

    net.web("api.github.com", account)
    return net.web(host, answer)
