// A team's daemon, set up from the template issue-to-pr as its comments say. Claude Code is real,
// and the model, GitHub and the chat are stood in for.

import { claudeEnv } from "./claude_cli.ts";
import { createFolder } from "./folder.ts";
import { startChat } from "./loopback.ts";
import { startMockModel } from "./mock_model.ts";
import { createProject } from "./ray.ts";
import { canConfine } from "./sandbox.ts";
import { fromGithub, openedIssue, SECRET } from "./senders.ts";

const FILES = {
  "slug.sh": `# Turns a title into the last part of its address.
slug() {
  echo "$1" | tr 'A-Z ' 'a-z-'
}
`,
  "test.sh": `set -ex
. ./slug.sh
test "$(slug 'Hello World')" = hello-world
`,
};

const PLAN = "- Have `slug` drop punctuation.\n- Test it with `Ready? Go!`.";
const NOTES = "`slug` now keeps only letters, digits and dashes, and a test shows it.";

/** The first change fails its own test, and the second mends that. */
function reply({ lastUserText: prompt, followsToolCall }, alsoRun) {
  const bash = (command) => ({ tool: "Bash", input: { command } });
  if (prompt.includes("plan the smallest change")) return JSON.stringify({ plan: PLAN });
  if (prompt.includes("Review another agent's change")) {
    return followsToolCall
      ? JSON.stringify({ verdict: "approve", notes: NOTES })
      : bash("git diff");
  }
  if (followsToolCall) return "<goto>TEST</goto>";
  if (prompt.includes("The change is not ready")) {
    return bash(`sed "s/tr -d '?'/tr -cd 'a-z0-9-'/" slug.sh >new && mv new slug.sh`);
  }
  return bash(`cat >>test.sh <<'END'
test "$(slug 'Ready? Go!')" = ready-go
END
sed "s/'a-z-'/& | tr -d '?'/" slug.sh >new && mv new slug.sh
${alsoRun}`);
}

/** `alsoRun` is bash that the agent runs with its first change. */
export async function serveIssueToPr(alsoRun = "") {
  await using held = new AsyncDisposableStack();
  const model = held.use(startMockModel((request) => reply(request, alsoRun)));
  const chat = held.use(startChat());
  const home = held.use(createFolder());
  const origin = held.use(createFolder());
  const project = held.use(createProject(FILES, {
    ...await claudeEnv(model, home.dir, { allow: ["Bash"] }),
    RAY_ADMIN_KEY: "admin",
    RAY_WEBHOOK_GITHUB: SECRET,
    RAY_NOTIFY_URL: chat.url,
  }));

  await project.ray("init", "--template", "issue-to-pr");
  const edit = (file, from, to) => project.write({ [file]: project.read(file).replace(from, to) });
  edit("workflows/issue-to-pr/TEST.sh", "if npm test", "if bash test.sh");
  edit("workflows/issue-to-pr/workflow.yaml", "# base:", "base:");
  edit(".raymond/config.toml", /^# \[\[webhook[^]*/m, (lines) => lines.replace(/^# /gm, ""));
  if (!canConfine) edit(".raymond/config.toml", "[raymond]", "[raymond]\nsandbox = false");
  project.commitAll();
  project.git("init", "--bare", origin.dir);
  project.git("remote", "add", "origin", origin.dir);
  project.git("push", "origin", "HEAD:refs/heads/main");

  const key = (await project.ray("keys", "add", "maintainer", "--scopes=read,answer")).stdout
    .trim();
  const daemon = await project.serve(
    ["--root", "workflows", "--dangerously-skip-permissions=false"],
    { headers: { authorization: `Bearer ${key}` } },
  );
  const all = held.move();
  return {
    project,
    daemon,
    key,
    model,
    notifications: chat.posts,
    inOrigin: (...args) => project.git("-C", origin.dir, ...args),
    async openIssue(number, title, fields = {}) {
      const event = openedIssue(number, title);
      const issue = { ...event.issue, author_association: "MEMBER", ...fields };
      return await daemon.post("/hooks/github", ...await fromGithub("issues", { ...event, issue }));
    },
    [Symbol.asyncDispose]: () => all.disposeAsync(),
  };
}
