from openai import OpenAI

question = {"role": "user", "content": "Where is my order?"}
for chunk in OpenAI().chat.completions.create(model="gpt-5", messages=[question], stream=True):
    print(chunk.choices[0].delta.content or "", end="")
