"""Puts the scripted servers' replies, lists and errors to the official SDKs, and prints what they made of them.

    scripted.py openai|anthropic|gemini
"""

import base64
import copy
import json
import os
import struct
import sys

URL = os.environ["CHAOS_TEST_URL"]
QUESTION = "Where is my mug?"
TOO_LONG = "mug " * 2000


def show(name, *values):
    print(f"{name}:", " | ".join(str(value) for value in values))


def show_error(name, describe, request):
    try:
        request()
    except Exception as error:
        show(name, type(error).__name__, describe(error))
    else:
        show(name, "no error")


def call(name, arguments):
    return f"{name}({json.dumps(arguments)})"


def chat(client):
    def ask(messages, streams):
        if not streams:
            return client.chat.completions.create(model="m", messages=messages).choices[0].message
        with client.chat.completions.stream(model="m", messages=messages) as stream:
            return stream.get_final_completion().choices[0].message

    for streams in (False, True):
        history = [{"role": "user", "content": QUESTION}]
        said = ask(history, streams)
        calls = [call(it.function.name, json.loads(it.function.arguments)) for it in said.tool_calls]
        history += [said.to_dict(), *({"role": "tool", "tool_call_id": it.id, "content": "ok"} for it in said.tool_calls)]
        last = ask(history, streams)
        show("chat", said.reasoning_content, said.content, *calls, last.reasoning_content, last.content)


def responses(client, lax):
    def ask(items, streams):
        options = dict(model="m", input=items, store=False)
        if not streams:
            return client.responses.create(**options)
        with client.responses.stream(**options) as stream:
            pieces = [it.delta for it in stream if it.type == "response.reasoning_summary_text.delta"]
            reply = stream.get_final_response()
        assert len(pieces) > 1 and "".join(pieces) == reply.output[0].summary[0].text
        return reply

    for streams in (False, True):
        history = [{"role": "user", "content": QUESTION}]
        said = ask(history, streams)
        made = [it for it in said.output if it.type == "function_call"]
        history += [*said.output, *({"type": "function_call_output", "call_id": it.call_id, "output": "ok"} for it in made)]
        last = ask(history, streams)
        calls = [call(it.name, json.loads(it.arguments)) for it in made]
        thoughts = [reply.output[0].summary[0].text for reply in (said, last)]
        show("responses", thoughts[0], said.output_text, *calls, thoughts[1], last.output_text)

    compacted = lax.responses.compact(model="m", input=history)
    show("compacted", *(it.type for it in compacted.output), ask(compacted.output, False).output_text)
    history[1] = history[1].model_copy(update={"encrypted_content": "c2ln"})
    show_error("forged", lambda it: it.code, lambda: ask(history, False))


def openai_sdk():
    import openai

    # This makes the SDK check each reply against its own types.
    options = dict(api_key="unused", max_retries=0, _strict_response_validation=True)
    client = openai.OpenAI(base_url=f"{URL}/v1", **options)
    # Those types allow neither base64 embeddings nor the user's messages in a compaction.
    lax = openai.OpenAI(base_url=f"{URL}/v1", api_key="unused")
    chat(client)
    responses(client, lax)
    show("models", *(it.id for it in client.models.list()), client.models.retrieve("m").id)
    show("tokens", client.responses.input_tokens.count(model="m", input=QUESTION).input_tokens)

    texts = dict(model="embedder", input=["a mug", "a cup"], dimensions=8)
    floats = client.embeddings.create(encoding_format="float", **texts).data[1].embedding
    packed = lax.embeddings.create(encoding_format="base64", **texts).data[1].embedding
    assert base64.b64decode(packed) == struct.pack("<8f", *floats)
    show("embeddings", len(floats), len(lax.embeddings.create(model="embedder", input="a").data[0].embedding))

    def say(client, model, text=QUESTION):
        return client.chat.completions.create(model=model, messages=[{"role": "user", "content": text}])

    azure = openai.AzureOpenAI(azure_endpoint=URL, api_version="2024-10-21", **options)
    groq, openrouter = (openai.OpenAI(base_url=URL + path, **options) for path in ("/openai/v1", "/api/v1"))
    show("hosts", *(say(it, "m").choices[0].message.content for it in (azure, groq, openrouter)))
    for name, request in [
        ("unknown", lambda: say(client, "other")),
        ("unknown", lambda: client.responses.create(model="other", input=QUESTION)),
        ("unknown", lambda: say(azure, "other")),
        ("overflow", lambda: say(client, "m", TOO_LONG)),
        ("overflow", lambda: client.responses.create(model="m", input=TOO_LONG)),
    ]:
        show_error(name, lambda it: it.code, request)


def anthropic_sdk():
    import anthropic

    options = dict(max_retries=0, _strict_response_validation=True)
    client = anthropic.Anthropic(base_url=URL, api_key="unused", **options)
    vertex = anthropic.AnthropicVertex(base_url=f"{URL}/v1", region="r", project_id="p", access_token="unused", **options)
    question = [{"role": "user", "content": QUESTION}]

    def ask(client, messages, streams=False, model="m"):
        if not streams:
            return client.messages.create(model=model, max_tokens=99, messages=messages).content
        with client.messages.stream(model=model, max_tokens=99, messages=messages) as stream:
            return stream.get_final_message().content

    for host in (client, vertex):
        for streams in (False, True):
            said = ask(host, question, streams)
            results = [{"type": "tool_result", "tool_use_id": it.id, "content": "ok"} for it in said[2:]]
            history = [*question, {"role": "assistant", "content": said}, {"role": "user", "content": results}]
            last = ask(host, history, streams)
            calls = [call(it.name, it.input) for it in said[2:]]
            show("messages", said[0].thinking, said[1].text, *calls, last[0].thinking, last[1].text)
        show("tokens", host.messages.count_tokens(model="m", messages=question).input_tokens)

    show("models", *(it.id for it in client.models.list()), client.models.retrieve("m").max_input_tokens)
    said[0].signature = ""
    for name, request in [
        ("unsigned", lambda: ask(client, history)),
        ("unknown", lambda: ask(client, question, model="other")),
        ("overflow", lambda: ask(client, [{"role": "user", "content": TOO_LONG}])),
    ]:
        show_error(name, lambda it: it.body["error"]["message"], request)


def gemini_sdk():
    from google import genai
    from google.genai import types
    from google.oauth2.credentials import Credentials

    http = {"base_url": URL}
    client = genai.Client(api_key="unused", http_options=http)
    vertex = genai.Client(vertexai=True, project="p", location="l", credentials=Credentials("unused"), http_options=http)

    def ask(chat, message, streams):
        chunks = list(chat.send_message_stream(message)) if streams else [chat.send_message(message)]
        parts = [part for chunk in chunks for part in chunk.candidates[0].content.parts]
        assert sum(part.thought_signature is not None for part in parts) == 1
        thought = "".join(part.text for part in parts if part.thought)
        text = "".join(part.text or "" for part in parts if not part.thought)
        return thought, text, [part.function_call for part in parts if part.function_call]

    for host in (client, vertex):
        for streams in (False, True):
            # The SDK's own chat keeps the history, with a content for each chunk of a stream.
            chat = host.chats.create(model="m")
            thought, text, made = ask(chat, QUESTION, streams)
            results = [types.Part.from_function_response(name=it.name, response={"result": "ok"}) for it in made]
            unsigned = [*copy.deepcopy(chat.get_history()), types.Content(role="user", parts=results)]
            last = ask(chat, results, streams)
            assert ask(chat, "Thanks.", streams) == last
            show("contents", thought, text, *(call(it.name, it.args) for it in made), *last[:2])
        show("tokens", host.models.count_tokens(model="m", contents=QUESTION).total_tokens)
        show("models", *(it.name for it in host.models.list()), host.models.get(model="m").display_name)
        embedded = host.models.embed_content(model="embedder", contents=["a", "b"], config={"output_dimensionality": 8})
        show("embeddings", *(len(it.values) for it in embedded.embeddings))

    for content in unsigned:
        for part in content.parts:
            part.thought_signature = None
    for name, model, contents in [("unsigned", "m", unsigned), ("unknown", "other", QUESTION), ("overflow", "m", TOO_LONG)]:
        show_error(
            name,
            lambda it: f"{it.code} {it.message.split('.')[0].split(',')[0]}",
            lambda model=model, contents=contents: client.models.generate_content(model=model, contents=contents),
        )


{"openai": openai_sdk, "anthropic": anthropic_sdk, "gemini": gemini_sdk}[sys.argv[1]]()
