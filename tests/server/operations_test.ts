import { DatabaseSync } from "node:sqlite";
import { expect } from "expect";
import { framesOf } from "../support/http.ts";
import { sqliteTest } from "../support/postgres.ts";
import { stepsClient } from "../support/steps.ts";
import { isAlive, until } from "../support/until.ts";
import { createWorld } from "../support/world.ts";

const FLOWS = {
  "busy/START.sh":
    `echo $$ > pid; echo start >> trace; until [ -e go ]; do sleep 0.01; done; echo '<goto>LAST</goto>'`,
  "busy/LAST.sh": "echo last >> trace; echo '<result>done</result>'",
  "asks/START.sh": `echo '<ask next="LAST">Well?</ask>'`,
  "asks/LAST.sh": "echo '<result>done</result>'",
};

async function busyWorld() {
  const world = await createWorld(FLOWS);
  const asking = await world.start("asks");
  await asking.nextAsk();
  world.clock.advance(1);
  const busy = await world.start("busy");
  await until(() => world.folder.read("trace"));
  return Object.assign(world, { asking, busy });
}

Deno.test("a first shutdown lets the step finish, starts no other, and tells every stream", async () => {
  await using world = await busyWorld();
  const { asking, busy } = world;
  const events = await world.frames("/events");
  const output = await world.frames(`${asking.path}/output`);
  const shutdown = await world.send("/shutdown", { method: "POST" });
  expect((await events.next()).value).toEqual({
    data: {
      type: "shutdown_requested",
      active_runs: [{ id: asking.id, workflow: "asks", status: "asking" }, {
        id: busy.id,
        workflow: "busy",
        status: "running",
      }],
      requested_at: expect.any(String),
    },
  });
  const late = await world.start("busy");
  expect((await (await asking.nextAsk()).answer("yes")).status).toBe(200);
  expect((await world.get("/readyz")).status).toBe(200);
  const steps = stepsClient(world);
  await steps.define("job", { steps: [{ id: "a", kind: "task" }] });
  const job = (await world.post("/v1/api/runs", { definition_id: "job" })).body;
  await (await steps.lease()).complete("done");
  expect((await world.get(`/v1/api/runs/${job.run_id}`)).body.run.status).toBe("succeeded");
  expect((await world.get(`/v1/api${late.path}/overview`)).body.run.present.sentence)
    .toContain("until the daemon has restarted");

  world.folder.write({ go: "" });
  expect(await shutdown.text()).toBe(
    `quiesce\ncomplete\n${asking.id}: quiesced\n${busy.id}: quiesced\n`,
  );
  expect(world.folder.lines("trace")).toEqual(["start"]);
  await world.restart();
  expect((await Array.fromAsync(output)).at(-1).data.type).toBe("shutdown_complete");
  expect((await busy.ended()).status).toBe("completed");
  expect((await late.ended()).status).toBe("completed");
  expect(world.folder.lines("trace").sort()).toEqual(["last", "last", "start", "start"]);
});

Deno.test("a second shutdown kills the step, and its run stays active", async () => {
  await using world = await busyWorld();
  const [first] = [
    await world.send("/shutdown", { method: "POST" }),
    await world.post("/shutdown"),
  ];
  expect(await first.text()).toBe(
    `quiesce\ncancel\ncomplete\n${world.asking.id}: quiesced\n${world.busy.id}: cancelled\n`,
  );
  expect(isAlive(world.folder.read("pid"))).toBe(false);
  world.folder.write({ go: "" });
  await world.restart();
  expect((await world.busy.ended()).status).toBe("completed");
});

Deno.test("--clean sets each active run aside whole, and leaves the ended ones", async () => {
  await using world = await busyWorld();
  const ended = await world.start("asks");
  await ended.cancel();
  const ask = await world.asking.nextAsk();
  await world.restart({ clean: true });
  await world.restart({ clean: true });

  expect((await world.get("/runs")).body.map(({ run_id }) => run_id)).toEqual([ended.id]);
  expect((await ask.answer("yes")).status).toBe(404);
  const abandoned = ".raymond/serve-state/abandoned";
  const folders = [...Deno.readDirSync(world.folder.path(abandoned))].map(({ name }) => name);
  expect(folders).toEqual([expect.stringMatching(/^2027-01-04T09-00-00\.\d{9}Z$/)]);
  expect([...Deno.readDirSync(world.folder.path(`${abandoned}/${folders[0]}`))].length).toBe(2);
  const kept = JSON.parse(world.folder.read(`${abandoned}/${folders[0]}/${world.asking.id}.json`));
  expect(kept).toMatchObject({
    waits: [{ event: ask.ask_id, detail: { question: "Well?" } }],
    attempts: [{ status: "succeeded" }],
  });
  expect(kept.journal.at(-1).kind).toBe("run_waiting");
});

sqliteTest(
  "a locked store gives a 503 that names it, and a finished step waits for it to clear",
  async () => {
    await using world = await busyWorld();
    const other = new DatabaseSync(world.pool.storeFile, { timeout: 10_000 });
    other.exec("BEGIN IMMEDIATE");
    const ask = await world.asking.nextAsk();
    expect(await ask.answer("yes")).toMatchObject({
      status: 503,
      body: { error: expect.stringContaining("locked") },
    });
    world.folder.write({ go: "" });
    await until(() => world.logged.some(({ message }) => message.includes("locked")));
    other.close();

    await until(
      async () => (world.clock.advance(1000), (await world.busy.read()).status === "completed"),
    );
    expect(world.folder.lines("trace")).toEqual(["start", "last"]);
    expect((await ask.answer("yes")).status).toBe(200);
  },
);

Deno.test("a reader that stops reading loses nothing and holds up no run", async () => {
  await using world = await createWorld({
    "flow/START.sh": `until [ -e go ]; do sleep 0.01; done
      for n in $(seq 200); do printf '<print>%s %050000d</print>' $n 0; done; echo '<result></result>'`,
  });
  const run = await world.start("flow");
  const stalled = await Promise.all(
    Array.from({ length: 10 }, () => world.send(`${run.path}/output`)),
  );
  world.folder.write({ go: "" });
  await until(async () => (await run.read()).status === "completed");
  const numbers = [];
  for await (const { data } of framesOf(stalled.pop())) {
    if (data.Content) numbers.push(parseInt(data.Content));
  }
  expect(numbers).toEqual(Array.from({ length: 200 }, (_, index) => index + 1));
  await Promise.all(stalled.map(({ body }) => body.cancel()));
});
