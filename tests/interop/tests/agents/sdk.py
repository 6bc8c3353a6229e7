"""Talks to a model through its official SDK, as an application would.

    sdk.py API ask MODE        one question, with the SDK's default retries
    sdk.py API survey CASE...  one request per case, with no retries; prints how each ended

A case is `MODE.NAME`, and is sent as the x-case header for a fault to target. MODE is `plain` or
`stream`. A NAME that starts with `tools` asks for tool calls. `tools_answered` and `tools_loop` go
on to send their results back.
"""

import json
import os
import sys
from dataclasses import dataclass

URL = os.environ["CHAOS_TEST_URL"]


@dataclass
class Reply:
    text: str
    calls: list  # of (name, arguments as JSON text)
    stop: str
    tokens: int
    follow_up: list  # the history that answers the calls


def openai_client(retries):
    import openai

    return openai.OpenAI(base_url=f"{URL}/v1", api_key="unused", **retries)


def chat(retries):
    client = openai_client(retries)

    def ask(history, streams, **options):
        options.update(model="m", messages=history)
        if streams:
            usage = {"include_usage": True}
            with client.chat.completions.stream(stream_options=usage, **options) as stream:
                reply = stream.until_done().current_completion_snapshot
        else:
            reply = client.chat.completions.create(**options)
        if not reply.choices:
            return Reply("", [], "no choice", 0, [])
        message = reply.choices[0].message
        calls = message.tool_calls or []
        results = [{"role": "tool", "tool_call_id": call.id, "content": "ok"} for call in calls]
        return Reply(
            message.content or "",
            [(call.function.name, call.function.arguments) for call in calls],
            "refusal" if message.refusal else reply.choices[0].finish_reason,
            reply.usage.total_tokens if reply.usage else 0,
            [message.to_dict(), *results],
        )

    return ask, lambda text: {"role": "user", "content": text}


def responses(retries):
    client = openai_client(retries)

    def ask(history, streams, **options):
        options.update(model="m", input=history)
        if streams:
            with client.responses.stream(**options) as stream:
                last = list(stream)[-1]
                cut_off = last.type == "response.incomplete"
                reply = last.response if cut_off else stream.get_final_response()
        else:
            reply = client.responses.create(**options)
        calls = [item for item in reply.output if item.type == "function_call"]
        parts = [part.type for item in reply.output if item.type == "message" for part in item.content]
        results = [{"type": "function_call_output", "call_id": c.call_id, "output": "ok"} for c in calls]
        return Reply(
            reply.output_text,
            [(call.name, call.arguments) for call in calls],
            "refusal" if "refusal" in parts else reply.status,
            reply.usage.total_tokens,
            [*reply.output, *results],
        )

    return ask, lambda text: {"role": "user", "content": text}


def messages(retries):
    import anthropic

    client = anthropic.Anthropic(base_url=URL, api_key="unused", **retries)

    def ask(history, streams, **options):
        options.update(model="m", max_tokens=100, messages=history)
        if streams:
            with client.messages.stream(**options) as stream:
                reply = stream.get_final_message()
        else:
            reply = client.messages.create(**options)
        calls = [block for block in reply.content if block.type == "tool_use"]
        results = [{"type": "tool_result", "tool_use_id": call.id, "content": "ok"} for call in calls]
        return Reply(
            "".join(block.text for block in reply.content if block.type == "text"),
            [(call.name, json.dumps(call.input)) for call in calls],
            reply.stop_reason,
            reply.usage.input_tokens + reply.usage.output_tokens,
            [{"role": "assistant", "content": reply.content}, {"role": "user", "content": results}],
        )

    return ask, lambda text: {"role": "user", "content": text}


def gemini(retries):
    from google import genai
    from google.genai import types

    # Unlike the others, this SDK retries only when told to.
    retry = None if retries else types.HttpRetryOptions()
    http_options = types.HttpOptions(base_url=URL, retry_options=retry)
    client = genai.Client(api_key="unused", http_options=http_options)

    def ask(history, streams, extra_headers, timeout):
        http = types.HttpOptions(headers=extra_headers, timeout=int(timeout * 1000))
        options = dict(model="m", contents=history, config={"http_options": http})
        models = client.models
        chunks = list(models.generate_content_stream(**options)) if streams else [models.generate_content(**options)]
        if not any(chunk.candidates for chunk in chunks):
            return Reply("", [], "no choice", 0, [])
        contents = [chunk.candidates[0].content for chunk in chunks]
        parts = [part for content in contents if content for part in content.parts or []]
        calls = [part.function_call for part in parts if part.function_call]
        results = [types.Part.from_function_response(name=c.name, response={"result": "ok"}) for c in calls]
        stop, usage = chunks[-1].candidates[0].finish_reason, chunks[-1].usage_metadata
        return Reply(
            "".join(part.text or "" for part in parts),
            [(call.name, json.dumps(call.args)) for call in calls],
            stop and stop.value,
            usage.total_token_count if usage else 0,
            [types.Content(role="model", parts=parts), types.Content(role="user", parts=results)],
        )

    return ask, lambda text: {"role": "user", "parts": [{"text": text}]}


def describe(reply):
    def call(name, arguments):
        try:
            return f"{name}({json.dumps(json.loads(arguments), sort_keys=True)})"
        except ValueError:
            return f"{name}(not JSON)"

    said = " ".join(filter(None, [reply.text, *(call(*each) for each in reply.calls)]))
    return f"{said} [{reply.stop}]".strip()


def run(ask, user, case):
    mode, name = case.split(".")
    # Only a fault that never ends should meet the timeout, however busy the machine is.
    timeout = 3 if name == "hang" else 50
    options = dict(streams=mode == "stream", extra_headers={"x-case": case}, timeout=timeout)
    history = [user("use the tools" if name.startswith("tools") else "hello")]
    reply = ask(history, **options)
    for _ in range({"tools_answered": 1, "tools_loop": 3}.get(name, 0)):
        history += reply.follow_up
        reply = ask(history, **options)
    if name == "text":
        assert reply.tokens > 0, "no usage was reported"
    return describe(reply)


def main(api, command, *cases):
    apis = {"chat": chat, "responses": responses, "messages": messages, "gemini": gemini}
    if command == "ask":
        print(run(*apis[api]({}), f"{cases[0]}.question"))
        return
    ask, user = apis[api]({"max_retries": 0})
    for case in cases:
        try:
            print(case, run(ask, user, case))
        except Exception as error:
            print(case, type(error).__name__)


main(*sys.argv[1:])
