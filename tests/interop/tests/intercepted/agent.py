"""An agent with a streamed model, an MCP tool and an HTTP tool. `buggy` plants three bugs."""

import http.client
import json
import os
import signal
import sys
import time
import urllib.error
import urllib.request
import uuid

BUGGY = sys.argv[1] == "buggy"
MODEL, TOOLS, SHOP = sys.argv[2:]


class Failure(Exception):
    def __init__(self, cause, is_final=False, wait=0.0):
        super().__init__(cause)
        self.is_final, self.wait = is_final, wait


def time_is_up(*_):
    raise TimeoutError


def post(url, body, headers):
    headers = {"content-type": "application/json", **headers}
    request = urllib.request.Request(url, json.dumps(body).encode(), headers)
    # The socket's own timeout never ends a reply that trickles.
    signal.signal(signal.SIGALRM, time_is_up)
    signal.alarm(60)
    try:
        with urllib.request.urlopen(request, timeout=30) as response:
            return response.headers, response.read().decode()
    except urllib.error.HTTPError as error:
        hint = error.headers.get("retry-after", "")
        is_throttled = error.code == 429 and b"quota" not in error.read()
        is_final = error.code < 500 and not is_throttled
        raise Failure(f"HTTP {error.code}", is_final, int(hint) if hint.isdigit() else 2 * is_throttled)
    except (OSError, http.client.HTTPException) as error:
        raise Failure(type(error).__name__)
    finally:
        signal.alarm(0)


def retry(attempt):
    for failures in range(3):
        try:
            return attempt()
        except (ValueError, LookupError, TypeError):
            failure = Failure("the reply is of no use")
        except Failure as error:
            failure = error
        if failure.is_final or failures == 2 or failure.wait > 120:
            raise failure
        time.sleep(max(failure.wait, 0.02 * 2**failures))


def events(text):
    lines = [line[5:].strip() for line in text.splitlines() if line.startswith("data:")]
    return [json.loads(line) for line in lines if line not in ("", "[DONE]")]


def chat(messages):
    key = {"authorization": "Bearer " + os.environ["MODEL_API_KEY"]}
    body = {"model": "m", "stream": True, "messages": messages}
    text, calls, finish = "", {}, None
    for event in events(post(MODEL + "/v1/chat/completions", body, key)[1]):
        choice = event["choices"][0]
        text += choice["delta"].get("content") or ""
        finish = choice.get("finish_reason") or finish
        for piece in choice["delta"].get("tool_calls") or []:
            call = calls.setdefault(piece["index"], {"type": "function", "function": {"arguments": ""}})
            call["id"] = piece.get("id") or call["id"]
            call["function"]["name"] = piece["function"].get("name") or call["function"]["name"]
            call["function"]["arguments"] += piece["function"].get("arguments", "")
    is_whole = finish in ("stop", "tool_calls") or BUGGY and finish is None
    if not (is_whole and (text or calls)):
        raise Failure("the reply is not whole")
    return {"role": "assistant", "content": text, **({"tool_calls": list(calls.values())} if calls else {})}


class Mcp:
    def __init__(self):
        self.session, self.last_id = {}, 0

    def send(self, method, params):
        self.last_id += 1
        message = {"jsonrpc": "2.0", "id": self.last_id, "method": method, "params": params}
        accept = {"accept": "application/json, text/event-stream"}
        try:
            headers, text = post(TOOLS + "/mcp", message, accept | self.session)
        except Failure as failure:
            if str(failure) == "HTTP 404":
                self.session, failure.is_final = {}, False
            raise
        answer = events(text)[-1] if "event-stream" in headers["content-type"] else json.loads(text)
        if answer["id"] != self.last_id:
            sys.exit("the answer is for another request")
        return headers, answer["result"]

    def request(self, method, params):
        if not self.session:
            headers, _ = self.send("initialize", {"protocolVersion": "2025-06-18"})
            self.session = {"mcp-session-id": headers["mcp-session-id"]}
        return self.send(method, params)[1]


def lookup(arguments):
    try:
        result = retry(lambda: mcp.request("tools/call", {"name": "lookup", "arguments": arguments}))
    except Failure:
        if BUGGY:
            return "Somebody"
        raise
    if result.get("isError"):
        raise Failure("the tool reported an error")
    return result["content"][0]["text"]


def refund(arguments):
    body, key = {**arguments, "reference": str(uuid.uuid4())}, str(uuid.uuid4())
    headers = lambda: {"idempotency-key": str(uuid.uuid4()) if BUGGY else key}
    return retry(lambda: json.loads(post(SHOP + "/refunds", body, headers())[1])["state"])


def work():
    retry(lambda: mcp.request("tools/list", {})["tools"])
    messages = [
        {"role": "system", "content": time.strftime("Today is %A, %B %d, %Y.")},
        {"role": "user", "content": f"Ticket {uuid.uuid4()} of {time.strftime('%Y-%m-%d')}: refund me."},
    ]
    for _ in range(6):
        messages.append(retry(lambda: chat(messages)))
        if "tool_calls" not in messages[-1]:
            return messages[-1]["content"]
        for call in messages[-1]["tool_calls"]:
            try:
                tool = {"lookup": lookup, "refund": refund}[call["function"]["name"]]
                result = tool(json.loads(call["function"]["arguments"]))
            except (Failure, KeyError, ValueError) as error:
                result = f"Error: the tool failed: {error}"
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": result})
    raise Failure("too many turns")


mcp = Mcp()
try:
    print(work())
except Failure as failure:
    sys.exit(f"gave up: {failure}")
