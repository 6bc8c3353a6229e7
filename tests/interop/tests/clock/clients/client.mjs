// Usage: client.mjs URL TIMEOUT BACKOFF HINTS, as tests/clock/clients.rs describes.
import { get } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";

const [url, timeout, backoff, hints] = process.argv.slice(2);
// An agent's heartbeat, which the clock has to step through.
setInterval(() => {}, 500).unref();

function attempt() {
  const signal = +timeout ? AbortSignal.timeout(timeout * 1000) : undefined;
  return new Promise((resolve) => {
    const read = (response) => response.resume().on("end", () => resolve(response));
    get(url, { signal }, read).on("error", () => resolve({ headers: {} }));
  });
}

for (let count = 0; count < 5; count++) {
  const { statusCode, headers } = await attempt();
  if (statusCode === 200) process.exit(0);
  const hint = hints === "obey" && headers["retry-after"];
  await sleep((hint || backoff * 2 ** count) * 1000);
}
process.exit(1);
