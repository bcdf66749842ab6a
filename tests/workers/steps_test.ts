import { expect } from "expect";
import { until } from "../support/until.ts";
import { createFleet } from "./fleet.ts";

Deno.test("a queue's steps run on its worker, and the task folder follows the agent", async () => {
  await using fleet = await createFleet({
    "START.sh": `cd "$RAYMOND_TASK_FOLDER"; mkdir deep; echo "$WHO $SEEN" > deep/log; echo x > gone
      echo "<goto input='$PWD/deep/log'>FAR</goto>"`,
    "FAR.sh": `. "$(dirname "$0")/lib/greet"; [ ! -e "$(dirname "$0")/.env" ] || exit 1
      echo "$WHO $SEEN $GIVEN $(greet) \${SECRET-none}" >> "$RAYMOND_INPUT"; touch here
      cd "$RAYMOND_TASK_FOLDER"; rm gone; ln -s deep/log link; echo 'echo ran' > tool; chmod +x tool
      echo "<ask next='READ' display_files='deep/log' upload_slots='scan'>Look</ask>"`,
    "READ.sh": `cd "$RAYMOND_TASK_FOLDER"; cat "asks/$RAYMOND_ASK_ID/scan" >> deep/log
      echo "<goto input='$PWD/link'>BACK</goto>"`,
    "BACK.sh": `cd "$RAYMOND_TASK_FOLDER"
      echo "<result>$(cat "$RAYMOND_INPUT")|$WHO $(./tool) $(ls | xargs)</result>"`,
    "lib/greet": "greet() { echo hello; }",
    ".env": "private",
  }, {
    env: { SECRET: "the daemon's" },
    manifest: `queue: far
environment: { SEEN: "\${WHO}" }
state_options: { START: { queue: local }, BACK: { queue: local } }`,
  });
  const one = await fleet.worker("one");
  const run = await fleet.start("flow", { environment: { GIVEN: "given" } });

  const ask = await run.nextAsk();
  const lines = "daemon daemon\none one given hello none\n";
  expect((await fleet.get(`${ask.path}/files/log`)).body).toBe(lines);
  const form = new FormData();
  form.append("scan", new Blob(["ink"]), "scan.txt");
  expect((await fleet.post(ask.path, form)).status).toBe(200);

  expect((await run.ended()).result).toBe(`${lines}ink|daemon ran asks deep link tool`);
  expect([one.folder.has("here"), fleet.folder.has("here")]).toEqual([true, false]);
  await until(() => [...Deno.readDirSync(one.folder.path(".raymond/worker/runs"))].length === 0);
  expect([...fleet.logged, ...one.logged].filter(({ level }) => level !== "info")).toEqual([]);
});
