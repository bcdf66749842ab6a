import { expect } from "expect";
import { until } from "../support/until.ts";
import { createWorld } from "../support/world.ts";

/** Holds the script's output until the test's folder is gone, or holds `stop`. */
const child = (body = ":") =>
  `(while [ -e flow ] && [ ! -e stop ]; do ${body}; sleep 0.02; done) &`;

async function outcomesOf(scripts) {
  const files = Object.fromEntries(scripts.map((body, index) => [`flow${index}/START.sh`, body]));
  await using world = await createWorld({ ...files, "flow/README.md": "" });
  return await Promise.all(scripts.map(async (_, index) => {
    const run = await world.start(`flow${index}`);
    const { result } = await run.ended();
    return { result, error: (await world.get(`/v1/api${run.path}`)).body.run.error };
  }));
}

Deno.test("a script's end is not held up by a child that keeps its output open", async () => {
  const [quiet, flooding, failed, filtered, late] = await outcomesOf([
    `${child()} echo '<result>quiet</result>'`,
    "echo '<result>flooding</result>'; yes >&2 &",
    `${child()} echo 'no such port' >&2; exit 3`,
    `exec > >(cat); ${child()} seq 100000; echo '<result>filtered</result>'`,
    "(sleep 0.8; echo '<result>late</result>') &",
  ]);

  expect([quiet, flooding, filtered, late].map(({ result }) => result))
    .toEqual(["quiet", "flooding", "filtered", "late"]);
  expect(failed.error).toBe("START.sh: script failed with exit code 3: no such port");
});

Deno.test("a background child may go on printing in later states", async () => {
  await using world = await createWorld({
    "flow/START.sh": `${child("echo serving; echo >>beats")} echo '<ask next="END">Stop?</ask>'`,
    "flow/END.sh": "echo '<result>done</result>'",
  });
  await (await world.start("flow")).nextAsk();
  const beats = () => Deno.statSync(world.folder.path("beats")).size;
  const before = beats();

  expect(await until(() => beats() > before + 5)).toBe(true);
});

Deno.test("an error ends with the end of stderr, or of stdout if stderr is empty", async () => {
  const [noisy, onStdout] = await outcomesOf([
    "seq -f 'warning %g' 5000 >&2; echo 'no licence' >&2; echo bye; exit 2",
    "seq 5000; echo 'no compiler'; echo >&2; exit 2",
  ]);

  expect(noisy.error).toMatch(/^START.sh: .* code 2: ….*warning 5000\nno licence$/s);
  expect(noisy.error.length).toBeLessThan(4200);
  expect(onStdout.error).toMatch(/\n5000\nno compiler$/);
});

Deno.test("a script that exits 0 with no tag is quoted too", async () => {
  await using world = await createWorld({
    "flow/START.sh": "echo noise; echo 'no such branch' >&2",
  });
  const run = await world.start("flow");
  await run.ended();

  expect((await world.get(`/v1/api${run.path}`)).body.run.error)
    .toMatch(/no transition tag.*ended: no such branch$/);
});
