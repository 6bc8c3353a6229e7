"""Usage: client.py STYLE URL TIMEOUT BACKOFF HINTS, as tests/clock/clients.rs describes."""

import asyncio
import hashlib
import subprocess
import sys
import threading
import time
import urllib.error
import urllib.parse
import urllib.request

style, url = sys.argv[1:3]
timeout, backoff = float(sys.argv[3]) or None, float(sys.argv[4])
ATTEMPTS = range(5)


def pause(attempt, hint):
    return float(hint) if hint and sys.argv[5] == "obey" else backoff * 2**attempt


def fetch(sleep):
    for attempt in ATTEMPTS:
        try:
            return urllib.request.urlopen(url, timeout=timeout).read()
        except urllib.error.HTTPError as error:
            sleep(pause(attempt, error.headers["retry-after"]))
        except OSError:
            sleep(pause(attempt, None))
    return None


def in_a_thread():
    results = []
    worker = threading.Thread(target=lambda: results.append(fetch(threading.Event().wait)))
    worker.start()
    worker.join()
    return results[0]


def beside_a_computation():
    """A jump while the thread computes would end the wait for it."""
    work = threading.Thread(target=hashlib.pbkdf2_hmac, args=("sha256", b"a", b"b", 200_000))
    work.start()
    work.join(timeout=30)
    if work.is_alive():
        sys.exit("the wait for the computation timed out")
    return fetch(time.sleep)


async def get():
    address = urllib.parse.urlsplit(url)
    reader, writer = await asyncio.open_connection(address.hostname, address.port)
    try:
        writer.write(f"GET / HTTP/1.1\r\nhost: {address.netloc}\r\nconnection: close\r\n\r\n".encode())
        status, *lines = (await reader.read()).decode().split("\r\n\r\n")[0].split("\r\n")
        return status.split()[1], dict(line.split(": ", 1) for line in lines)
    finally:
        writer.close()


async def fetch_async():
    for attempt in ATTEMPTS:
        try:
            status, headers = await asyncio.wait_for(get(), timeout)
        except asyncio.TimeoutError:
            status, headers = None, {}
        if status == "200":
            return True
        await asyncio.sleep(pause(attempt, headers.get("retry-after")))
    return None


styles = {
    "blocking": lambda: fetch(time.sleep),
    "threads": in_a_thread,
    "computing": beside_a_computation,
    "asyncio": lambda: asyncio.run(fetch_async()),
    "subprocess": lambda: subprocess.run([sys.executable, __file__, "blocking", *sys.argv[2:]], check=True),
}
sys.exit(styles[style]() is None)
