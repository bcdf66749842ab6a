import { expect } from "expect";
import { KiB, MiB } from "../../core/base/limits.ts";
import { stepsClient } from "../support/steps.ts";
import { until } from "../support/until.ts";
import { createCappedProject, step } from "./capped.ts";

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
    crowd: repeated(140, "<fork next='HOLD'>HOLD</fork>"),
  };
  await using project = createCappedProject({
    ...Object.fromEntries(
      Object.entries(scripts).flatMap((
        [name, script],
      ) => [[`${name}/START.sh`, script], [`${name}/workflow.yaml`, ""]]),
    ),
    "silent/workflow.yaml": "state_options: { START: { timeout: 0.05 } }",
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

  await step(t, "128 steps run at once, and the rest queue (slow)", async () => {
    const run = await steps.start("crowd");
    await until(() => project.read("crowded").length >= 128);
    const { attempts } = await run.detail();
    const counted = (wanted) => attempts.filter(({ status }) => status === wanted).length;
    expect([counted("started"), counted("pending")]).toEqual([128, 13]);
  });
});
