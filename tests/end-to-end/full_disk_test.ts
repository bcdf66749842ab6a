import { expect } from "expect";
import { claudeEnv } from "../support/claude_cli.ts";
import { httpClient } from "../support/http.ts";
import { startMockModel } from "../support/mock_model.ts";
import { piEnv } from "../support/pi_cli.ts";
import { freePort } from "../support/free_port.ts";
import { createProject, RAY } from "../support/ray.ts";
import { mayMount } from "../support/sandbox.ts";
import { until } from "../support/until.ts";

const FILL = (dir) => `head -c 2000000 /dev/zero >"${dir}/filler" 2>/dev/null`;
const USE_UP_INODES = "mkdir -p .raymond/tasks/filler/{1..40}";

/** Each case has a small disk of its own under one folder, which its first state fills. */
const CASES = {
  "a script's input": {
    disk: ".raymond/state/scratch",
    start: `${FILL(".raymond/state/scratch")}; echo '<goto input="kept">END</goto>'`,
    exits: 0,
  },
  "a task folder": {
    disk: ".raymond/tasks",
    start: `${USE_UP_INODES} 2>/dev/null; echo '<reset task="new" input="kept">END</reset>'`,
    exits: 0,
  },
  "an ask's files": {
    disk: ".raymond/tasks",
    start: `echo hi >"$RAYMOND_TASK_FOLDER/plan"; ${FILL(".raymond/tasks")}\n` +
      `echo '<ask next="END" display_files="plan">kept</ask>'`,
    exits: 2,
  },
};

/** Starts ray only if the small disk could be mounted at `disk`. */
function spawnOnSmallDisk(project, disk, args, { first = "true", size = "64k" } = {}) {
  const mount =
    `mount -t tmpfs -o size=${size},nr_inodes=32 none ${disk} && { ${first}; exec "$@"; }`;
  const ray = project.spawn(["-rm", "sh", "-c", mount, "-", RAY, ...args], { program: "unshare" });
  const freeDisk = () =>
    project.spawn(["-r", `/proc/${ray.pid}/cwd/${disk}/filler`], { program: "rm" }).ended;
  return Object.assign(ray, {
    freeDisk,
    async freeDiskOnceWaiting() {
      await until(() => ray.stderr.includes("disk is full") || ray.code !== undefined);
      expect(ray.stderr).toContain("disk is full");
      await freeDisk();
      return await ray.ended;
    },
  });
}

const PAUSING = ["flow", "--on-ask=pause", "--workflow-id", "job"];

Deno.test("a full disk only delays the files that ray writes for a step", {
  ignore: !mayMount,
}, async () => {
  await Promise.all(
    Object.entries(CASES).map(async ([name, { disk, start, exits }]) => {
      await using project = createProject({
        "flow/START.sh": start,
        "flow/END.sh": 'echo "<result>$(cat "$RAY_INPUT_FILE")</result>"',
        [`${disk}/keep`]: "",
      });
      const ray = await spawnOnSmallDisk(project, disk, PAUSING).freeDiskOnceWaiting();
      expect([name, ray.code, ray.stdout]).toEqual([name, exits, expect.stringContaining("kept")]);
    }),
  );
});

Deno.test("a debug log is whole after a full disk", { ignore: !mayMount }, async () => {
  const disk = ".raymond/debug";
  await using project = createProject({
    "flow/START.sh": `${FILL(disk)}; seq 5000; echo '<goto>END</goto>'`,
    "flow/END.sh": `cp ${disk}/job/*START* copy; echo '<result>done</result>'`,
    [`${disk}/keep`]: "",
  });

  expect((await spawnOnSmallDisk(project, disk, PAUSING).freeDiskOnceWaiting()).code).toBe(0);
  const numbers = Array.from({ length: 5000 }, (_, index) => `${index + 1}\n`).join("");
  expect(project.read("copy")).toBe(`${numbers}<goto>END</goto>\n`);
});

const CONVERSATION_DISKS = [
  ["claude", claudeEnv, "home/.claude/projects"],
  ["pi", piEnv, "home/.pi/agent/sessions"],
];

for (const [backend, envOf, disk] of CONVERSATION_DISKS) {
  Deno.test(`a full disk only delays giving ${backend} its conversation back`, {
    ignore: !mayMount,
  }, async () => {
    await using model = startMockModel(({ lastUserText }) =>
      lastUserText.includes("STEP-last") ? "<result>done</result>" : '<ask next="LAST">Go on?</ask>'
    );
    const env = {};
    await using project = createProject({
      "flow/workflow.yaml": `backend: ${backend}`,
      "flow/START.md": "STEP-start",
      "flow/LAST.md": "STEP-last",
    }, env);
    Object.assign(env, await envOf(model, project.path("home")));
    await project.ray(...PAUSING, "--dangerously-skip-permissions=false");

    const resuming = ["--resume", "job", "--input", "yes"];
    const ray = spawnOnSmallDisk(project, disk, resuming, { first: FILL(disk), size: "1m" });

    expect(await ray.freeDiskOnceWaiting()).toMatchObject({ code: 0, stdout: "done\n" });
    expect(model.requests.at(-1).userTexts.join()).toContain("STEP-start");
  });
}

Deno.test("an upload to a full disk is a 503, and its ask stays open", {
  ignore: !mayMount,
}, async () => {
  const disk = ".raymond/tasks";
  await using project = createProject({
    "flow/workflow.yaml": "",
    "flow/START.sh": `${FILL(disk)}; echo '<ask next="END" upload_bucket="true">File?</ask>'`,
    "flow/END.sh": 'echo "<result>$(cat "$RAYMOND_TASK_FOLDER"/asks/*/*)</result>"',
    [`${disk}/keep`]: "",
  });
  const port = freePort();
  const ray = spawnOnSmallDisk(project, disk, ["serve", "--root", ".", "--port", String(port)]);
  await until(() => ray.stderr.includes("Serving"));
  const daemon = httpClient(() => `http://127.0.0.1:${port}`);
  const run = await daemon.start("flow");
  const { path } = await run.nextAsk();
  const form = new FormData();
  form.append("file", new File(["kept"], "reply.txt"));

  expect(await daemon.post(path, form))
    .toMatchObject({ status: 503, body: { error: expect.stringContaining("disk is full") } });
  await ray.freeDisk();
  expect((await daemon.post(path, form)).status).toBe(200);
  expect((await run.ended()).result).toBe("kept");
});
