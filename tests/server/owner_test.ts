import { expect } from "expect";
import { Rayline } from "../../sdk/mod.ts";
import { readSockets } from "../../server/http/access/own_sockets.ts";
import { createProject } from "../support/ray.ts";
import { countLookUps } from "../support/socket_look_ups.ts";
import { until } from "../support/until.ts";
import { createWorld } from "../support/world.ts";

const NOBODY = 65534;
const TOKEN = "x-rayline-token";
const onLinux = { ignore: Deno.build.os !== "linux" };
const asRoot = { ignore: onLinux.ignore || Deno.uid() !== 0 };

/** The status of a request on a new connection. */
async function curl(url, { uid, args = [] } = {}) {
  const { stdout } = await new Deno.Command("curl", {
    args: ["-q", "-sg", "--noproxy", "*", "-o", "/dev/null", "-w", "%{http_code}", ...args, url],
    uid,
    cwd: "/",
  }).output();
  return Number(new TextDecoder().decode(stdout));
}

Deno.test("with no key, another user reaches only the public routes", asRoot, async () => {
  await using world = await createWorld({ "flow/START.sh": "echo '<result></result>'" });
  const other = (path, ...args) => curl(world.url + path, { uid: NOBODY, args });
  expect([
    await curl(`${world.url}/runs`),
    await other("/runs", "-d", '{"workflow_id":"flow"}'),
    await other("/v1/api/runs", "-H", `${TOKEN}: ${"0".repeat(48)}`),
    await other("/metrics", "-H", "authorization: Bearer any"),
    await other("/healthz"),
  ]).toEqual([200, 401, 401, 401, 200]);
  expect((await world.get("/runs")).body).toEqual([]);
  for (const path of ["/healthz", "/absent"]) {
    expect((await world.get(path)).headers.has(TOKEN)).toBe(false);
  }
});

Deno.test("--auth=false lets another user in", asRoot, async () => {
  await using project = createProject();
  const daemon = await project.serve(["--auth=false"]);
  expect(await curl(`${daemon.url}/runs`, { uid: NOBODY })).toBe(200);
  expect(daemon.process.stderr).toContain("open to everyone");
});

Deno.test("the owner gets in by an IPv6 socket, with the proxy rule kept", onLinux, async () => {
  await using world = await createWorld();
  const { port } = new URL(world.url);
  expect(await curl(`http://[::ffff:127.0.0.1]:${port}/runs`)).toBe(200);
  const token = (await world.get("/runs")).headers.get(TOKEN);
  for (const header of ["forwarded", "via", "x-forwarded-proto", "x-real-ip"]) {
    expect((await world.get("/runs", { [TOKEN]: token, [header]: "x" })).status).toBe(403);
  }
});

Deno.test("a connection costs one look-up, and a token none", onLinux, async () => {
  await using project = createProject();
  const lookUps = countLookUps(project);
  const { url, port, process } = await project.serve([], lookUps);

  lookUps.reset();
  await curl(`${url}/runs?again=[1-5]`, { args: ["--no-globoff"] });
  expect(lookUps.count()).toBe(1);

  const ray = new Rayline({ endpoint: url });
  const burst = () => Promise.all([1, 2, 3, 4].map(() => ray.request("GET", "/runs")));
  await ray.request("GET", "/runs");
  const oldToken = ray.connection.credentials[TOKEN];
  lookUps.reset();
  await burst();
  expect(await curl(`${url}/runs`, { args: ["-H", `${TOKEN}: ${oldToken}`] })).toBe(200);
  expect(lookUps.count()).toBe(0);

  await process.kill("SIGTERM");
  await project.serve([], { ...lookUps, port });
  await burst();
  expect(ray.connection.credentials[TOKEN]).not.toBe(oldToken);
});

Deno.test(
  "where owners cannot be told, a key is made and a link gives it once",
  onLinux,
  async () => {
    await using project = createProject();
    const daemon = await project.serve([], countLookUps(project, { isBlind: true }));
    const [, code] = await until(() => /#\/sign-in\/(\w+)/.exec(daemon.process.stderr));
    const [, key] = /key = "(.*)"/.exec(project.read(".raymond/keys.toml"));
    const redeem = (code) => daemon.post("/v1/api/sign-in", { code });

    expect((await daemon.get("/runs")).status).toBe(401);
    expect((await redeem("a guess")).status).toBe(401);
    expect((await redeem(code)).body).toEqual({ key });
    expect((await redeem(code)).status).toBe(401);
    expect((await project.ray("runs", "list")).code).toBe(0);
    expect(daemon.process.stderr).not.toContain(key);
  },
);

Deno.test("a closed socket is nobody's, and lsof's names are read too", () => {
  const row = (local, uid, inode) =>
    `  0: ${local} 0100007F:1F90 01 00000000:00000000 00:00000000 00000000 ${uid} 0 ${inode} 1`;
  const rows = [
    row("0100007F:C350", 0, 71),
    row("0200007F:C350", 1000, 72),
    row("0100007F:C351", 0, 0),
    row("00000000000000000000000001000000:C352", 0, 73),
  ];
  expect(Object.fromEntries(readSockets(`uid 0\n${rows.join("\n")}\n`))).toEqual({
    "127.0.0.1:50000->127.0.0.1:8080": true,
    "127.0.0.2:50000->127.0.0.1:8080": false,
    "127.0.0.1:50001->127.0.0.1:8080": false,
    "[::1]:50002->127.0.0.1:8080": true,
  });
  expect([...readSockets("p41\nf7\nn127.0.0.1:50000->127.0.0.1:8080\n")])
    .toEqual([["127.0.0.1:50000->127.0.0.1:8080", true]]);
});
