import { expect } from "expect";
import { KiB, MiB } from "../../core/base/limits.ts";
import { startWorker } from "../bench/workers.ts";
import { createProject } from "../support/ray.ts";
import { stepsClient } from "../support/steps.ts";
import { until } from "../support/until.ts";
import { createCappedProject, step, times } from "./capped.ts";

const xs = (count) => `head -c ${count} /dev/zero | tr '\\0' x`;
const repeated = (count, text) => `yes "${text}" | head -n ${count} | tr -d '\\n'`;
const asks = (attribute, value) => `echo "<ask next='START' ${attribute}='$(${value})'>?</ask>"`;

/** By name: the first state's script, and what the run's error says. */
const FAILURES = {
  result: [`echo '<result>'; ${xs(17 * MiB)}; echo '</result>'`, /16 MiB.*file/],
  nested: [`${repeated(40, "<result>")}; ${xs(MiB)}; echo '</result>'`, /34 MiB in all/],
  forks: [repeated(10_001, "<fork>START</fork>"), /10000 transition tags/],
  attributes: [`echo '<goto '; ${repeated(100_001, "a='' ")}; echo '>START</goto>'`, /100000 attr/],
  sleep: [`echo '<sleep for="3651d">START</sleep>'`, /up to 3650d/],
  key: [`echo "<wait event='e' key='$(${xs(4097)})'>START</wait>"`, /4096 characters/],
  slots: [asks("upload_slots", "seq -s, 1001"), /at most 1000/],
  slot_name: [asks("upload_slots", xs(256)), /255 bytes/],
  who: [asks("who", "seq -s, -f 'p%g' 101"), /who/],
  locator: [`echo "<reset-workflow>$(${xs(4097)})</reset-workflow>"`, /at most 4096 characters/],
  calls: [`echo '<call-workflow return="START">../calls</call-workflow>'`, /more than 4 deep/],
  data: [
    `dd of="$RAY_OUTPUT" bs=${MiB} seek=4096 count=0; echo '<result></result>'`,
    /RAY_OUTPUT.* 16 MiB/,
  ],
  input: [`${xs(MiB)} > "$RAY_OUTPUT"; echo '<goto>START</goto>'`, /128 KiB.*RAY_INPUT_FILE/],
  // JSON takes six characters for each of these bytes.
  join: [
    `if [ "$RAYMOND_AGENT_ID" = main ]; then echo '<fork>START</fork><join>START</join>'
    else head -c ${
      6 * MiB
    } /dev/zero | tr '\\0' '\\1' > "$RAY_OUTPUT"; echo '<result></result>'; fi`,
    /results pass 32 MiB/,
  ],
  silent: ["sleep 600", /timed out after 0.05 s without any output/],
};

Deno.test("a state past a limit ends its run by that limit, and the daemon goes on", async (t) => {
  const scripts = {
    ...Object.fromEntries(Object.entries(FAILURES).map(([name, [script]]) => [name, script])),
    chatty: `${xs(MiB)}; echo '<result>end</result>'`,
    shown: `[ -z "$RAYMOND_INPUT" ] || { echo '<ask next="START">?</ask>'; exit; }
      { echo -n first; ${xs(100 * KiB)}; } > "$RAY_OUTPUT"; echo '<goto>START</goto>'`,
    asking: `${repeated(201, "<fork next='ASK'>ASK</fork>")}`,
    bulky:
      `dd of="$RAYMOND_TASK_FOLDER/large" bs=${MiB} seek=1025 count=0; echo '<result></result>'`,
    crowd: repeated(140, "<fork next='HOLD'>HOLD</fork>"),
  };
  await using project = createCappedProject({
    ...Object.fromEntries(
      Object.entries(scripts).flatMap((
        [name, script],
      ) => [[`${name}/START.sh`, script], [`${name}/workflow.yaml`, ""]]),
    ),
    "silent/workflow.yaml": "state_options: { START: { timeout: 0.05 } }",
    "asking/ASK.sh": `echo '<ask next="ASK">?</ask>'`,
    "bulky/workflow.yaml": "queue: far",
    "crowd/HOLD.sh": "echo >> crowded; exec sleep 600",
  });
  const daemon = await project.serve(["--root", "."]);
  const steps = stepsClient(daemon);

  for (const [name, [, wording]] of Object.entries(FAILURES)) {
    await step(t, name === "join" ? "join (slow)" : name, async () => {
      const { status, error } = await (await steps.start(name)).ended();
      expect({ status, error }).toEqual({
        status: "failed",
        error: expect.stringMatching(wording),
      });
      expect(error.length).toBeLessThan(1000);
    });
  }

  await step(t, "the journal keeps the end of a script's output", async () => {
    const { Stdout } = await (await daemon.start("chatty")).event("script_output");
    expect([Stdout.length, Stdout.slice(-22)]).toEqual([64 * KiB, "x<result>end</result>\n"]);
  });

  const shown = await daemon.start("shown");
  await step(t, "and the start of its input", async () => {
    const { EnvVars: { RAYMOND_INPUT: input } } = await shown.event("script_output", 2);
    expect([input.length, input.slice(0, 6)]).toEqual([64 * KiB, "firstx"]);
  });

  await step(t, "messages to an agent are bounded in length and in number", async () => {
    const tell = async (text) => (await steps.post(`${shown.path}/tell`, { text })).status;
    expect([await tell("x".repeat(64 * KiB + 1)), await tell("x".repeat(64 * KiB))])
      .toEqual([400, 200]);
    const statuses = await Promise.all(times(100, () => tell("more")));
    expect(statuses.filter((status) => status !== 200)).toEqual([409]);
  });

  await step(t, "a task folder that is too large to send pauses its agent (slow)", async () => {
    await using clone = createProject();
    await startWorker(clone, daemon.url);
    expect((await (await steps.start("bulky")).ended()).error).toMatch(/10000 files or 1024 MiB/);
  });

  await step(t, "a page lists 200 asks, and so does a run (slow)", async () => {
    const run = await daemon.start("asking");
    await run.event("agent_ask_started", 202);
    const { asks } = (await steps.get("/asks?limit=999")).body;
    const { waits } = (await steps.get(`${run.path}/overview`)).body;
    expect([asks.length, waits.length]).toEqual([200, 200]);
  });

  await step(t, "128 steps run at once, and the rest queue (slow)", async () => {
    const run = await steps.start("crowd");
    await until(() => project.read("crowded").length >= 128);
    const { attempts } = await run.detail();
    const counted = (wanted) => attempts.filter(({ status }) => status === wanted).length;
    expect([counted("started"), counted("pending")]).toEqual([128, 13]);
  });
});
