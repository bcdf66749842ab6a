// What the daemon refuses of a worker.

import { Buffer } from "node:buffer";
import { deflateRawSync } from "node:zlib";
import { expect } from "expect";
import { VERSION } from "../../core/base/version.ts";
import { hashOfBlob } from "../../core/worker/blobs.ts";
import { createFleet } from "./fleet.ts";

const KEYS = [
  { key: "admin", scopes: ["admin"] },
  { key: "far", scopes: ["worker"], queues: ["far"] },
];

Deno.test("a worker gets only its key's queues, its own version and its own leases' blobs, and writes nowhere else", async () => {
  await using fleet = await createFleet({ "START.sh": "echo {{task_folder}}", "data": "shared" }, {
    keys: KEYS,
    env: { SECRET: "hush" },
    manifest: 'queue: far\nenvironment: { TOKEN: "${SECRET}" }',
  });
  const call = (name, body, { id = "one", queues = ["far"], version = VERSION } = {}) =>
    fleet.post(`/v1/api/worker/${name}`, { worker: { id, queues, concurrency: 2 }, ...body }, {
      "authorization": "Bearer far",
      "x-rayline-version": version,
    });
  const refusal = async (reply) => `${(await reply).status} ${(await reply).body.message}`;
  expect(await refusal(call("start", {}, { queues: ["far", "gpu"] })))
    .toMatch(/^403 This key may not serve the queue "gpu"/);
  expect(await refusal(call("start", { of: "any shape" }, { version: "9.9.9" })))
    .toMatch(`403 The daemon is ray ${VERSION}, and the worker is ray 9.9.9`);
  const keyless = await fleet.worker("keyless");
  expect((await keyless.ended).hint).toContain("RAY_KEY");

  const claim = async (processGroup) => {
    await fleet.post("/runs", { workflow_id: "flow" }, { authorization: "Bearer admin" });
    return (await call("exchange", { reports: [], claim: { processGroup } })).body.lease;
  };
  const [mine, other] = [await claim(10), await claim(11)];
  expect(JSON.stringify(mine)).not.toContain(fleet.folder.dir);
  expect(JSON.stringify(mine)).not.toContain("hush");

  const { leaseId } = mine;
  const [hash, body] = [hashOfBlob("text"), Buffer.from(deflateRawSync("text")).toString("base64")];
  const read = (leaseId, as) => call("read-blobs", { leaseId, hashes: [hash] }, as);
  expect(await refusal(call("write-blobs", { leaseId, bodies: [[hashOfBlob("else"), body]] })))
    .toMatch(/^400 The blob/);
  await call("write-blobs", { leaseId, bodies: [[hash, body]] });
  expect((await read(leaseId)).body.bodies).toEqual([body]);
  expect(await refusal(read(other.leaseId))).toMatch(/^400 .* has no blob/);
  expect(await refusal(read(leaseId, { id: "two" }))).toMatch(/^409/);

  const report = (...changes) =>
    call("exchange", {
      reports: [{
        leaseId,
        result: { kind: "crashed", reason: "boom" },
        tasks: [{ owner: "main", changes }],
      }],
    });
  const entry = { kind: "file", blobs: [hash] };
  for (const name of ["../out", "/out", "a/../../out", ""]) {
    expect(await refusal(report({ name, entry }))).toMatch(/^400 .*inside its folder/);
  }
  const link = { name: "up", entry: { kind: "link", target: fleet.folder.dir } };
  await report(link, { name: "up/a.txt" }, { name: "up/out", entry });
  expect(fleet.folder.read(`.raymond/tasks/${mine.job.runId}/main/up/out`)).toBe("text");
  expect([fleet.folder.has("out"), fleet.folder.has("a.txt")]).toEqual([false, true]);
  expect(await refusal(read(leaseId))).toMatch(/^409/);
});

Deno.test("a worker's tag enters a workflow on that queue, but gets no other file", async () => {
  await using fleet = await createFleet({
    "START.sh": 'echo "$RAYMOND_INPUT"',
    "../other/START.sh": 'echo "<result>$WHO</result>"',
    "../.raymond/notes.txt": "private",
    ".env.local": "private",
  });
  const one = await fleet.worker("one");
  const outcome = async (input) => {
    const { result, error } = await (await fleet.start("flow", { input })).ended();
    return result || error;
  };
  expect(await outcome("<reset-workflow>../other</reset-workflow>")).toBe("one");
  expect(await outcome("<reset-workflow>../.raymond/notes.txt</reset-workflow>")).toMatch(
    "may not be sent",
  );
  expect(await outcome("<goto>.env.local</goto>")).toMatch("may not be sent");
  expect(one.turns).toEqual([]);
});
