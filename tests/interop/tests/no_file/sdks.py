"""Asks through each SDK named in the arguments, with nothing but its defaults."""

import sys

question = [{"role": "user", "content": "Hello?"}]


def report(text, request):
    print(text, request.url, dict(request.headers))


for sdk in sys.argv[1:]:
    if sdk == "openai":
        import openai

        # The module's own client reads more variables than `OpenAI()` does.
        for client in openai, openai.OpenAI():
            raw = client.chat.completions.with_raw_response.create(model="m", messages=question)
            report(raw.parse().choices[0].message.content, raw.http_request)
    elif sdk == "anthropic":
        import anthropic

        messages = anthropic.Anthropic().messages.with_raw_response
        raw = messages.create(model="m", max_tokens=99, messages=question)
        report(raw.parse().content[0].text, raw.http_request)
    else:
        from google import genai

        sent = []
        hooks = {"event_hooks": {"request": [sent.append]}}
        with genai.Client(http_options={"client_args": hooks}) as client:
            report(client.models.generate_content(model="m", contents="Hello?").text, sent[0])
