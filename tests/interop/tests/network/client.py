"""Drives the API at the given URL with toxiproxy-python, and checks the effects on real sockets."""

import socket
import sys
import time
import unittest
from urllib.parse import urlsplit

from toxiproxy import Toxiproxy
from toxiproxy.exceptions import InvalidToxic, NotFound, ProxyExists

raises = unittest.TestCase().assertRaises
socket.setdefaulttimeout(30)
upstream = socket.create_server(("127.0.0.1", 0))
upstream_address = "127.0.0.1:%d" % upstream.getsockname()[1]


def download(proxy):
    host, port = proxy.listen.split(":")
    with socket.create_connection((host, int(port))) as client:
        with upstream.accept()[0] as server:
            server.sendall(b"hello")
        return client.makefile("rb").read()


api = Toxiproxy()
url = urlsplit(sys.argv[1])
api.update_api_consumer(url.hostname, url.port)
assert api.running() and b"2." in api.version()

proxy = api.create(name="db", upstream=upstream_address)
assert download(proxy) == b"hello"

proxy.add_toxic(type="latency", attributes={"latency": 100})
started = time.monotonic()
assert download(proxy) == b"hello" and time.monotonic() - started >= 0.1
assert proxy.get_toxic("latency_downstream").attributes == {"latency": 100, "jitter": 0}
raises(ProxyExists, proxy.add_toxic, type="latency")
raises(InvalidToxic, proxy.add_toxic, type="bandwidth", attributes={"rate": -1})
assert proxy.destroy_toxic("latency_downstream")
raises(NotFound, proxy.destroy_toxic, "latency_downstream")

proxy.add_toxic(type="limit_data", attributes={"bytes": 2})
assert download(proxy) == b"he"
assert api.reset() and proxy.toxics() == {}

with proxy.down():
    raises(ConnectionRefusedError, download, proxy)
assert download(proxy) == b"hello"

api.populate([{"name": "cache", "listen": "127.0.0.1:0", "upstream": upstream_address}])
assert download(api.get_proxy("cache")) == b"hello"
api.destroy_all()
assert api.proxies() == {}
print("done")
