// Drives the API at the given URL with toxiproxy-node-client, and checks the effects on real sockets.

const assert = require("node:assert/strict");
const { once } = require("node:events");
const net = require("node:net");
const { text } = require("node:stream/consumers");
const { Toxiproxy } = require("toxiproxy-node-client");

function download(proxy) {
  const [host, port] = proxy.listen.split(":");
  return text(net.connect(Number(port), host));
}

async function main() {
  const server = net.createServer((socket) => socket.on("error", () => {}).end("hello"));
  await once(server.listen(0, "127.0.0.1"), "listening");
  const route = { listen: "127.0.0.1:0", upstream: `127.0.0.1:${server.address().port}` };

  const api = new Toxiproxy(process.argv[2]);
  assert.match(JSON.stringify(await api.getVersion()), /2\.\d+\.\d+/);
  assert.deepEqual(await api.populate([]), {});

  const proxy = await api.createProxy({ name: "db", ...route });
  assert.equal(await download(proxy), "hello");
  await assert.rejects(api.createProxy({ name: "db", ...route }), /409/);

  const toxic = { name: "cut", stream: "downstream", toxicity: 1 };
  const limit = await proxy.addToxic({ ...toxic, type: "limit_data", attributes: { bytes: 2 } });
  assert.equal(await download(proxy), "he");
  await limit.update({ ...limit.toJson(), attributes: { bytes: 4 } });
  assert.equal(await download(proxy), "hell");
  assert.deepEqual((await proxy.getToxic("cut")).attributes, { bytes: 4 });
  await limit.remove();

  await proxy.addToxic({ ...toxic, type: "reset_peer", attributes: { timeout: 0 } });
  await assert.rejects(download(proxy), { code: "ECONNRESET" });
  await proxy.update({ ...proxy.toJson(), enabled: false });
  await assert.rejects(download(proxy), { code: "ECONNREFUSED" });
  await api.reset();
  assert.equal(await download(await api.get("db")), "hello");

  const { cache } = await api.populate([{ name: "cache", ...route }]);
  assert.equal(await download(cache), "hello");
  await proxy.remove();
  assert.deepEqual(Object.keys(await api.getAll()), ["cache"]);
  server.close();
  console.log("done");
}

main();
