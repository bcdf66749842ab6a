// Joins a test to the loopback of a host of network.ts, through a Unix socket, which they share.

import { fileURLToPath } from "node:url";

/** Makes `port` on the host's loopback lead to that of the test's own. */
export const lendPort = (host, port) => relayThrough(undefined, port, host, port);

/** Makes a port on the test's loopback lead to `port` on the host's. It is the result's `port`. */
export const borrowPort = (host, port) => relayThrough(host, port, undefined, 0);

async function relayThrough(serverHost, serverPort, clientHost, clientPort) {
  const held = new AsyncDisposableStack();
  const dir = Deno.makeTempDirSync({ prefix: "ray-relay-" });
  held.defer(() => Deno.removeSync(dir, { recursive: true }));
  const socket = { transport: "unix", path: `${dir}/socket` };
  async function start(host, from, to) {
    if (!host) return held.use(relay(from, to)).addr.port;
    const args = [
      "run",
      "-A",
      "--no-config",
      fileURLToPath(import.meta.url),
      JSON.stringify([from, to]),
    ];
    const child = host.command(Deno.execPath(), { args, stdin: "piped", stdout: "piped" }).spawn();
    held.defer(async () => {
      await child.stdin.close();
      await child.status;
    });
    for await (const _ of child.stdout) break;
    return from.port;
  }
  await start(serverHost, socket, { hostname: "127.0.0.1", port: serverPort });
  const port = await start(clientHost, { hostname: "127.0.0.1", port: clientPort }, socket);
  return { port, [Symbol.asyncDispose]: () => held.disposeAsync() };
}

function relay(from, to) {
  const listener = Deno.listen(from);
  async function pass(client) {
    try {
      const server = await Deno.connect(to);
      await Promise.allSettled([
        client.readable.pipeTo(server.writable),
        server.readable.pipeTo(client.writable),
      ]);
    } catch {
      client.close();
    }
  }
  (async () => {
    for await (const client of listener) void pass(client);
  })();
  return listener;
}

if (import.meta.main) {
  relay(...JSON.parse(Deno.args[0]));
  console.log("listening");
  // The test holds the other end, so this ends however the test does.
  await Deno.stdin.read(new Uint8Array(1));
  Deno.exit();
}
