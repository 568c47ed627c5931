"""A scripted model that speaks Chat Completions and Anthropic's Messages, for the real SDKs to talk to."""

import json

from tests.support.loopback import LoopbackDouble


class ModelDouble(LoopbackDouble):
    """Each call takes one step and costs 100 tokens in and 10 out. The last step is repeated.

    Beyond a script's keys, a step may have its call's `id`, `raw` arguments, several `calls`, the `status`
    of a `fail`, and `then: cut` or `then: hang` in place of its stream's end.
    """

    def serve(self, http):
        messages = http.body["messages"]
        # The Copilot CLI puts the date before a prompt, and sends a skill's text as a user's message too.
        start, steps = next(
            (index, steps)
            for index, message in reversed(list(enumerate(messages)))
            for prompt, steps in self.plays.items()
            if message["role"] == "user" and prompt in str(message["content"])
        )
        step = steps[min(sum(message["role"] == "assistant" for message in messages[start:]), len(steps) - 1)]
        if "wait" in step:
            return self.hang()
        if "fail" in step:
            return http.answer(step.get("status", 400), {"error": {"message": step["fail"]}})
        parts = step.get("calls", [step] if step.keys() & {"call", "skill", "write"} else [])
        calls = [
            (part.get("id", f"call-{len(messages)}-{number}"), *_call(part, messages[0]["content"]))
            for number, part in enumerate(parts)
        ]
        if not http.body.get("stream") or step.get("whole"):
            message = {"role": "assistant", "content": step.get("say")}
            message |= {"tool_calls": [_function(*call) for call in calls]} if calls else {}
            return http.answer(
                200, _completion({"message": message}, _finish(calls), object="chat.completion")
            )
        form = _anthropic_events if http.path.endswith("/messages") else _chat_events
        *events, last = form(step.get("say", ""), calls)
        http.send_response(200)
        http.send_header("Content-Type", "text/event-stream")
        http.end_headers()
        for event in events if "then" in step else [*events, last]:
            name = f"event: {event['type']}\n" if "type" in event else ""
            http.wfile.write(f"{name}data: {json.dumps(event)}\n\n".encode())
        if step.get("then") == "hang":
            return self.hang()
        return None if "then" in step or form is _anthropic_events else http.wfile.write(b"data: [DONE]\n\n")


def _call(step, system_prompt):
    if "skill" in step:
        return "skill", json.dumps({"skill": step["skill"]})
    if "write" in step:
        path = f"{system_prompt.split()[-1].rstrip('.')}/{step['write']['path']}"
        return "create", json.dumps({"path": path, "file_text": step["write"]["content"]})
    return step["call"].split("/")[-1], step.get("raw", json.dumps(step.get("arguments", {})))


def _pieces(text):
    return [text[start : start + 5] for start in range(0, len(text), 5)]


def _function(call_id, name, arguments):
    return {"id": call_id, "type": "function", "function": {"name": name, "arguments": arguments}}


def _finish(calls):
    return "tool_calls" if calls else "stop"


def _completion(choice, finish=None, object="chat.completion.chunk"):
    usage = {"usage": {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110}} if finish else {}
    choices = [{"index": 0, **choice, "finish_reason": finish}]
    return {"id": "chat", "object": object, "created": 1, "model": "double", "choices": choices, **usage}


def _chat_events(text, calls):
    deltas = [{"role": "assistant"}, *({"content": piece} for piece in _pieces(text))]
    for index, (call_id, name, arguments) in enumerate(calls):
        parts = [_function(call_id, name, ""), *({"function": {"arguments": p}} for p in _pieces(arguments))]
        deltas += ({"tool_calls": [{"index": index, **part}]} for part in parts)
    return [*(_completion({"delta": delta}) for delta in deltas), _completion({"delta": {}}, _finish(calls))]


def _anthropic_events(text, calls):
    usage = {"input_tokens": 60, "cache_read_input_tokens": 40, "output_tokens": 1}
    yield {
        "type": "message_start",
        "message": {"id": "m", "role": "assistant", "content": [], "usage": usage},
    }
    blocks = [({"type": "text", "text": ""}, "text_delta", "text", text)]
    for call_id, name, arguments in calls:
        block = {"type": "tool_use", "id": call_id, "name": name, "input": {}}
        blocks.append((block, "input_json_delta", "partial_json", arguments))
    for index, (block, kind, key, whole) in enumerate(blocks):
        yield {"type": "content_block_start", "index": index, "content_block": block}
        for piece in _pieces(whole):
            yield {"type": "content_block_delta", "index": index, "delta": {"type": kind, key: piece}}
        yield {"type": "content_block_stop", "index": index}
    delta = {"stop_reason": "tool_use" if calls else "end_turn"}
    yield {"type": "message_delta", "delta": delta, "usage": {"output_tokens": 10}}
