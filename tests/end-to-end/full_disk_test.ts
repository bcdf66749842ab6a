import { expect } from "expect";
import { createProject, RAY } from "../support/ray.ts";
import { until } from "../support/until.ts";

const mayMount =
  new Deno.Command("bash", { args: ["-c", "unshare -rm mount -t tmpfs none /tmp"] }).outputSync()
    .success;

const FILL = (dir) => `head -c 100000 /dev/zero >"${dir}/filler" 2>/dev/null`;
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
      const mount = `mount -t tmpfs -o size=64k,nr_inodes=32 none ${disk} && exec "$@"`;
      const ray = project.spawn(
        ["-rm", "sh", "-c", mount, "-", RAY, "flow", "--on-ask=pause", "--workflow-id", "job"],
        { program: "unshare" },
      );
      await until(() => ray.stderr.includes("disk is full") || ray.code !== undefined);
      expect([name, ray.stderr]).toEqual([name, expect.stringContaining("disk is full")]);

      await project.spawn(["-r", `/proc/${ray.pid}/cwd/${disk}/filler`], { program: "rm" }).ended;

      await ray.ended;
      expect([name, ray.code, ray.stdout]).toEqual([name, exits, expect.stringContaining("kept")]);
    }),
  );
});
