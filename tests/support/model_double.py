"""A scripted OpenAI-compatible model, for the real Copilot CLI to talk to."""

import json

from tests.support.loopback import LoopbackDouble


class ModelDouble(LoopbackDouble):
    """Each call takes one step and costs 100 tokens in and 10 out. A step may set its call's `id`."""

    def serve(self, http):
        messages = http.body["messages"]
        # The CLI puts the date before a prompt, and sends a skill's text as a user's message too.
        start, steps = next(
            (index, steps)
            for index, message in reversed(list(enumerate(messages)))
            for prompt, steps in self.plays.items()
            if message["role"] == "user" and prompt in str(message["content"])
        )
        step = steps[sum(message["role"] == "assistant" for message in messages[start:])]
        if "wait" in step:
            return self.hang()
        if "fail" in step:
            return http.answer(400, {"error": {"message": step["fail"]}})
        message = {"role": "assistant", "content": step.get("say")}
        if "say" not in step:
            name, arguments = _call(step, messages[0]["content"])
            function = {"name": name, "arguments": json.dumps(arguments)}
            message["tool_calls"] = [
                {"id": step.get("id", f"call-{len(messages)}"), "type": "function", "function": function}
            ]
        choice = {"index": 0, "message": message, "finish_reason": "stop" if "say" in step else "tool_calls"}
        usage = {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110}
        head = {"id": "chat", "object": "chat.completion", "created": 1, "model": http.body["model"]}
        return http.answer(200, {**head, "choices": [choice], "usage": usage})


def _call(step, system_prompt):
    if "skill" in step:
        return "skill", {"skill": step["skill"]}
    if "write" in step:
        workspace = system_prompt.split()[-1].rstrip(".")
        return "create", {
            "path": f"{workspace}/{step['write']['path']}",
            "file_text": step["write"]["content"],
        }
    return step["call"].split("/")[-1], step.get("arguments", {})
