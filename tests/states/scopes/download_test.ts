import { join } from "node:path";
import { expect } from "expect";
import { statIfThere } from "../../../core/base/files.ts";
import { fetchZip } from "../../../core/forms/state/scopes/download.ts";
import { MAX_SCOPE_BYTES } from "../../../core/forms/state/scopes/scope_file.ts";
import { sha256 } from "../../../core/base/ids.ts";
import { loopbackServer, problemOf, workshop, zipOf } from "./workshop.ts";

const zip = zipOf({ "START.sh": "sail" });
const hash = sha256(zip);

Deno.test("a zip is downloaded once, kept privately, and fetched again if it rots", async () => {
  using shop = workshop();
  await using server = loopbackServer(() => new Response(zip));
  const url = `${server.origin}/boat-${hash}.zip?ticket=1`;
  const { registryDir } = shop.source;
  const kept = join(registryDir, `${hash}.zip`);

  const scope = await shop.open(url);
  expect(scope).toMatchObject({
    kind: "url",
    location: url,
    states: { "START.sh": { body: "sail" } },
  });
  expect([...Deno.readDirSync(registryDir)]).toHaveLength(1);
  expect([kept, registryDir].map((path) => Deno.statSync(path).mode! & 0o777)).toEqual([
    0o600,
    0o700,
  ]);
  expect(await shop.open(url)).toEqual(scope);
  expect(server.requests).toHaveLength(1);

  Deno.writeTextFileSync(kept, "rot");
  expect(await shop.open(url)).toEqual(scope);
  expect(server.requests).toHaveLength(2);
});

Deno.test("an address without a usable hash is refused before any request", async () => {
  using shop = workshop();
  await using server = loopbackServer(() => new Response(zip));
  for (
    const path of ["boat.zip", `${hash.toUpperCase()}.zip`, `${hash}/boat.zip`, `x.zip?${hash}`]
  ) {
    expect(await problemOf(() => shop.open(`${server.origin}/${path}`))).toContain("hash");
  }
  const otherScheme = `${server.origin.replace("http", "ftp")}/${hash}.zip`;
  expect(await problemOf(() => shop.open(otherScheme))).toContain("http://");
  expect(server.requests).toEqual([]);
});

Deno.test("a wrong, failed or oversized download leaves nothing behind", async () => {
  const answers: [Response, string][] = [
    [new Response("other"), "does not match"],
    [new Response(zip, { status: 206 }), "206"],
    [new Response(new Uint8Array(MAX_SCOPE_BYTES + 1)), "64 MiB"],
  ];
  using shop = workshop();
  for (const [answer, cause] of answers) {
    await using server = loopbackServer(() => answer);
    expect(await problemOf(() => shop.open(`${server.origin}/${hash}.zip`))).toContain(cause);
  }
  expect(statIfThere(shop.source.registryDir)).toBeUndefined();
});

Deno.test("a download that stalls is given up", async () => {
  using shop = workshop();
  const stalled = new ReadableStream({ start: (body) => body.enqueue(zip.subarray(0, 9)) });
  await using server = loopbackServer(() => new Response(stalled));
  const attempt = () => fetchZip(`${server.origin}/${hash}.zip`, shop.source.registryDir, 100);
  expect(await problemOf(attempt)).toContain("took more than");
});
