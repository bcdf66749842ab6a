import { expect } from "expect";
import { BASE_ENV, createProject, RAY } from "../support/ray.ts";
import { stepsClient } from "../support/steps.ts";
import { isAlive, until } from "../support/until.ts";

const hasTmux = new Deno.Command("bash", { args: ["-c", "command -v tmux"] }).outputSync().success;
const ignore = !hasTmux && Deno.env.get("CI") !== "true";

/** Runs ray on a real terminal, in a tmux server of its own. */
function openTerminal(project, args, before = "") {
  const socket = `ray-${crypto.randomUUID()}`;
  const tmux = (...words) =>
    new TextDecoder().decode(
      new Deno.Command("tmux", {
        args: ["-u", "-L", socket, ...words],
        clearEnv: true,
        env: BASE_ENV,
      })
        .outputSync().stdout,
    );
  const script = `trap : INT; ${before} "$0" ${args}; echo "exit $?"; read`;
  tmux("new-session", "-d", "-x", "120", "-y", "40", "-c", project.dir, "bash", "-c", script, RAY);
  const screen = () => tmux("capture-pane", "-p");
  return {
    type: (...keys) => tmux("send-keys", ...keys),
    title: () => tmux("display-message", "-p", "#{pane_title}").trim(),
    shows: (pattern) => until(() => pattern.test(screen()) && screen()),
    [Symbol.dispose]: () => tmux("kill-server"),
  };
}

const FLOW = {
  "flow/START.sh": `echo $$ > pid; until [ -e go ]; do sleep 0.01; done
    printf '<ask next="LAST">Which \\033[2J\\033]2;hijacked\\007colour?</ask>'`,
  "flow/LAST.sh": 'echo "<result>painted $RAYMOND_INPUT</result>"',
};

Deno.test(
  "a terminal shows each agent's state, time and cost, and takes an answer",
  { ignore },
  async () => {
    await using project = createProject(FLOW);
    using terminal = openTerminal(project, "flow --name Paint");
    await terminal.shows(/main {2}START\.sh {2}\d+\.\ds {2}\$0\.0000/);
    expect(terminal.title()).toBe("Paint: START.sh");
    project.write({ go: "" });
    await terminal.shows(/Run workflow_[^]*Which colour\?[^]*\n>/);
    expect(terminal.title()).toBe("Paint: START.sh");
    terminal.type("sea gréén", "Enter");
    expect(await terminal.shows(/painted sea gréén\nexit 0/)).not.toContain("so far");
  },
);

Deno.test(
  "an answer is taken on a terminal that is another user's, as after su",
  { ignore },
  async () => {
    await using project = createProject({ ...FLOW, go: "" });
    // Root could open it all the same.
    const asUser = Deno.uid() === 0 ? "setpriv --bounding-set=-dac_override,-dac_read_search" : "";
    using terminal = openTerminal(project, "flow", `chmod 0 "$(tty)"; ${asUser}`);
    await terminal.shows(/\n>/);
    terminal.type("red", "Enter");
    await terminal.shows(/painted red\nexit 0/);
  },
);

Deno.test(
  "Ctrl-C stops a step, Ctrl-D leaves an ask, and both can be resumed",
  { ignore },
  async () => {
    await using project = createProject(FLOW);
    using first = openTerminal(project, "flow --workflow-id job");
    const pid = await until(() => project.read("pid"));
    first.type("C-c");
    await first.shows(/Error: stopped by SIGINT[^]*exit 1/);
    expect(isAlive(pid)).toBe(false);

    project.write({ go: "" });
    using second = openTerminal(project, "--resume job");
    await second.shows(/\n>/);
    second.type("C-d");
    await second.shows(/"status": "asking"[^]*exit 2/);
    expect((await project.ray("--resume", "job", "--input", "red")).stdout).toBe("painted red\n");
  },
);

Deno.test(
  "prints wait behind a question, and none is lost when it is left",
  { ignore },
  async () => {
    await using project = createProject({
      "flow/START.sh": `echo '<fork next="ASK">TALK</fork>'`,
      "flow/ASK.sh": `echo '<ask next="ASK">Well?</ask>'`,
      "flow/TALK.sh": `until [ -e go ]; do sleep 0.01; done
      printf '<print>%s</print>' {1..1000}; echo '<result></result>'`,
    });
    using terminal = openTerminal(project, "flow --workflow-id job > prints");
    await terminal.shows(/\n>/);
    project.write({ go: "" });
    await until(() => project.read(".raymond/debug/job/transitions.log").includes(" result"));
    expect(project.read("prints")).toBe("");

    terminal.type("C-c");
    await terminal.shows(/exit 1/);
    expect(project.lines("prints").map(Number)).toEqual(
      Array.from({ length: 1000 }, (_, n) => n + 1),
    );
  },
);

Deno.test("runs start --wait takes a choice and a value, until they fit", { ignore }, async () => {
  await using project = createProject();
  const daemon = await project.serve();
  const ask = (id, more) => ({ id, kind: "ask", question: `The ${id}?`, ...more });
  await stepsClient(daemon).define("order", {
    steps: [ask("first"), ask("size", { choices: ["buy"], schema: { type: "integer" } })],
    output: "${steps.size.output.value}",
  });
  using terminal = openTerminal(project, "runs start order --wait");
  const [, id] = /Run (\S+)/.exec(await terminal.shows(/The first\?[^]*\n>/));
  await daemon.post(`/v1/api/runs/${id}/asks/first`, { response: "elsewhere" });
  await terminal.shows(/answered elsewhere[^]*Choices: buy[^]*"integer"[^]*\n>/);
  for (const [value, next] of [["many", /Warning: value[^]*\n>/], ["12", /\n12\nexit 0/]]) {
    terminal.type("buy", "Enter");
    await terminal.shows(/value>\s*$/);
    terminal.type(value, "Enter");
    await terminal.shows(next);
  }
});
