// What each page takes for granted, and the blocks that cannot run here.
//
// A page may have:
//   files          which are committed before it begins
//   tests          a `ray test` for each of its workflows that the page itself does not test
//   model, claude  the model's replies: to the daemon in this process, or to the real Claude Code
//   needsSandbox   true if it confines steps
//   blocks         by a text that only that block holds:
//     notRun         the reason why it cannot run here
//     before, after  commands, written as in a `console` block
//     stopsDaemon    true if it needs the daemon to be down
//     check          a function that is given its text, in place of the usual treatment
//     given, then    TypeScript to put before it, and after it
//     continues      true if it uses the names of the block before it
//     prints         what its TypeScript prints

import { expect } from "expect";
import { loadPriceBook } from "../../core/base/prices/price_book.ts";
import { Usage } from "../../core/base/prices/usage.ts";
import { Lease } from "../../protocol/replies/leases.ts";
import { ClaimBody } from "../../protocol/requests/leases.ts";
import { inRepository } from "../support/ray.ts";
import { parseRayCommands } from "./commands.ts";

const workflowOf = (states, manifest) => JSON.stringify({ ...manifest, states });
const ENDS = workflowOf({ START: { sh: "echo '<result>done</result>'" } });
const ASKS = workflowOf({
  START: { sh: `echo '<ask next="DONE">Go on?</ask>'` },
  DONE: { sh: "echo '<result>done</result>'" },
});
const exampleFiles = (name, ...files) =>
  Object.fromEntries(files.map((file) => [
    `workflows/${name}/${file}`,
    Deno.readTextFileSync(inRepository(`examples/${name}/${file}`)),
  ]));
const goto = (state) => `<goto>${state}</goto>`;
const result = (text) => `<result>${text}</result>`;

const INSTALLS = "It installs Rayline. tests/shipping/smoke.sh builds and installs it";
const MANY_MACHINES = "It needs several machines, and a database that they share";
const ORDERS = `
  type Order = { id: string };
  const price = (_order: Order) => ({ usd: 120 });
  const pay = (_order: Order) => "paid";
  const reserve = (_order: Order) => "14C";
  const release = (seat: string) => console.log("released", seat);`;
const withOrders = `import { runLocal, workflow } from "rayline";${ORDERS}`;

export const SETUPS = {
  "README.md": {
    tests: {
      "workflows/release.yaml": {
        setup: "mkdir bin; printf '#!/bin/sh\\ntest -e fixed' >bin/npm; chmod +x bin/npm",
        // This npm is a stand-in, so nothing is published.
        environment: { PATH: "bin:/usr/bin:/bin" },
        replies: { FIX: { run: "touch fixed" } },
        asks: { ASK: "ship" },
        expect: { states: ["START", "FIX", "START", "ASK", "SHIP"], result: "shipped" },
      },
    },
    blocks: {
      "ray init --template": {
        notRun: "It pushes a branch, after several turns. The example's own tests run it",
      },
      "task start": { notRun: "It builds Rayline and runs these very tests" },
      'id: "launch"': {
        given: 'import { runLocal } from "rayline";',
        then: `const stands = { answers: { approve: "yes" }, calls: { release: "shipped" } };
          await runLocal(launch, { input: "1.2", ...stands });`,
        prints: "Version 1.2 is out",
      },
    },
  },

  "docs/asks.md": {
    tests: {
      "workflows/release.yaml": {
        asks: { START: { timeout: true } },
        expect: { result: "held back" },
      },
    },
    blocks: {
      'id: "refund"': {
        given: 'import { Rayline, Worker } from "rayline";',
        then: `const ray = new Rayline({ endpoint: "http://localhost:8080" });
          await new Worker(ray).register(refund).start();
          const ended = ray.runs.startAndWait({ definitionId: "refund", input: { usd: 5 } });
          const { runId } = await ray.runs.start({ definitionId: "refund", input: { usd: 9 } });
          let asks = [];
          while (asks.length < 2) ({ asks } = await ray.asks.list());
          const first = asks.find((ask) => ask.runId !== runId);
          await ray.asks.answer(first.runId, "approve", { choice: "no", value: { reason: "late" } });
          console.log((await ended).output);`,
        prints: "… said no, because it was late",
      },
      "--value": { before: "$ RUN=$(curl localhost:8080/v1/api/asks | jq -r '.asks[0].run_id')" },
    },
  },

  "docs/authoring-tools.md": {
    files: {
      "workflows/review/START.sh": "# Begin\necho '<goto>CHEK</goto>'\n",
      "workflows/review/CHECK.md": "Answer with <result>ok</result>\n",
    },
    blocks: { "--html": { after: "$ test -s review.html" } },
  },

  "docs/backends.md": {
    tests: {
      "workflows/pair.yaml": {
        input: "Add a test",
        replies: { START: goto("REVIEW"), REVIEW: result("good") },
        expect: { result: "good" },
      },
    },
  },

  "docs/code-workflows.md": {
    blocks: {
      "export const refund": {
        given: ORDERS,
        then: `let asks = [];
          while (asks.length === 0) ({ asks } = await ray.asks.list());
          console.log(asks[0].prompt);`,
        prints: "Refund $120?",
      },
      "runLocal(refund": { continues: true, then: "console.log(output);", prints: "notes on A-7" },
      "renamed:": {
        given: withOrders,
        then: "console.log((await runLocal(refund, { input: {} })).steps[0].output);",
        prints: "paid",
      },
      'id: "book"': {
        given: withOrders,
        then: 'await runLocal(book, { input: { id: "A-7" }, cancelAt: "paid" }).catch(() => {});',
        prints: "released 14C",
      },
    },
  },

  "docs/coding-assistants.md": {
    tests: { "workflows/hi.yaml": { expect: { result: "hello" } } },
    blocks: {
      "claude mcp add": {
        notRun: "It needs a model that decides. tests/end-to-end/mcp_test.ts scripts one",
      },
      "mcpServers": {
        check(text) {
          const { command, args } = JSON.parse(text).mcpServers.rayline;
          expect(parseRayCommands([command, ...args].join(" "))).toBe(1);
        },
      },
    },
  },

  "docs/concepts.md": {
    tests: { "workflows/remind.yaml": { asks: { ASK: "Well" }, expect: { result: "noted" } } },
  },

  "docs/controlling-agents.md": {
    async model({ askPermission, prompt }) {
      if (!prompt.includes("push the branch")) return result(prompt.includes("pull request"));
      await askPermission({ tool: "Bash", input: { command: "git push" }, command: "git push" });
      return goto("REPORT");
    },
    blocks: { "ray runs tell": { after: "$ ray runs wait $RUN\ntrue" } },
  },

  "docs/going-back.md": {
    files: {
      "workflows/charge.yaml": workflowOf({
        START: { sh: "kill -9 $$; echo '<result>charged</result>'", effect: "at_most_once" },
      }),
      "workflows/stopped.yaml": workflowOf({
        START: { sh: "kill -9 $$; echo '<goto>OPEN_PR</goto>'", effect: "at_most_once" },
        OPEN_PR: { sh: 'echo "<result>opened $RAYMOND_INPUT</result>"' },
      }),
    },
    tests: {
      "workflows/ship.yaml": { asks: { REVIEW: "yes" }, expect: { result_contains: "announced" } },
    },
    blocks: {
      "$PUSH_RUN": {
        before: "$ PUSH_RUN=$(ray runs start stopped.yaml)",
        after: "$ ray runs wait $PUSH_RUN\nopened 4f2a91c",
      },
      "$CHARGE_RUN": { before: "$ CHARGE_RUN=$(ray runs start charge.yaml)" },
    },
  },

  "docs/http-api.md": {
    files: {
      ...exampleFiles("review-document", "workflow.yaml", "START.sh", "COMPARE.sh"),
      "workflows/greet.yaml": ENDS,
      "mine.txt": "My copy\n",
    },
  },

  "docs/install.md": {
    blocks: {
      "task portable": { notRun: INSTALLS },
      "npm pack": { notRun: INSTALLS },
      "task compile": { notRun: "It downloads Deno's runtime" },
      "SHA256SUMS": { notRun: "It installs a release" },
    },
  },

  "docs/managing-runs.md": {
    tests: {
      "workflows/triage.yaml": {
        waits: { START: { key: "42", payload: "bug" } },
        expect: { result: "triaged" },
      },
    },
    blocks: { "deleteMany": { then: "console.log(done.length, refused.length);", prints: "1 0" } },
  },

  "docs/migrating.md": {
    files: { "workflows/review/START.md": `Answer with ${result("ok")}` },
  },

  "docs/operating.md": {
    files: {
      "workflows/nightly-review/workflow.yaml": "description: Reviews the day's commits.",
      "workflows/nightly-review/START.sh": `echo '${result("ok")}'`,
    },
    blocks: {
      "[Service]": { notRun: "It needs systemd" },
      "proxy_pass": { notRun: "It needs nginx, and a certificate" },
    },
  },

  "docs/records.md": {
    files: { "workflows/asks.yaml": ASKS },
    blocks: {
      "ray backup": { before: "$ RUN=$(ray runs start asks.yaml)" },
      "ray restore": { stopsDaemon: true, after: "$ ray runs answer $RUN yes\nAnswered" },
      "ray prune": { stopsDaemon: true },
    },
  },

  "docs/sandbox.md": {
    needsSandbox: true,
    tests: {
      "workflows/peek.yaml": {
        setup: "mkdir -p .raymond/state; echo x >.raymond/state/ray.runs.db",
        expect: { result: "I can see the store" },
      },
    },
    blocks: { "apparmor": { notRun: "It changes the system, as root" } },
  },

  "docs/sdk.md": {
    blocks: {
      "startAndWait": { prints: "HELLO, WORLD" },
      '"shout"': {
        given: 'import { Rayline, Worker } from "rayline";',
        then: `const ray = new Rayline({ endpoint: "http://localhost:8080" });
          await new Worker(ray).register(greet).start();
          const start = { definitionId: "greet", input: { name: "team" } };
          console.log((await ray.runs.startAndWait(start)).output);`,
        prints: "HELLO, TEAM",
      },
    },
  },

  "docs/shared-limits.md": {
    files: {
      "workflows/issue-to-pr/workflow.yaml": "title: Fix the login page",
      "workflows/issue-to-pr/START.sh": `echo '<ask next="START">Go on?</ask>'`,
    },
    blocks: { "ray limits": { before: "$ ray runs start issue-to-pr\n".repeat(2) } },
  },

  "docs/spend.md": {
    files: { "workflows/triage.yaml": workflowOf({ START: { prompt: "Triage it" } }) },
    model: () => result("a bug"),
    blocks: {
      "input_tokens": {
        check: (text) => expect(Usage.parse(JSON.parse(text))).toMatchObject(JSON.parse(text)),
      },
      '"ours"': {
        check(text, session) {
          session.write("prices.json", text);
          expect(loadPriceBook(session.path("prices.json")).models.size).toBe(1);
        },
      },
    },
  },

  "docs/standbys.md": {
    blocks: {
      "ray restore": { notRun: "It needs a database on another machine" },
      "--host 0.0.0.0": { notRun: MANY_MACHINES },
      "listen ray": { notRun: MANY_MACHINES },
      "endpoint: [": { notRun: MANY_MACHINES },
      "ray worker": { notRun: MANY_MACHINES },
    },
  },

  "docs/state-workflows.md": {
    tests: {
      "workflows/fix.yaml": {
        setup: "printf 'test:\\n\\tcat fixed' >Makefile",
        replies: { FIX: { prompt_contains: "No such file", run: "touch fixed" } },
        expect: { states: ["START", "FIX", "START", "DONE"] },
      },
      "workflows/check-all.yaml": {
        replies: {
          CHECK: result("fine"),
          REPORT: { prompt_contains: '"agent_id":"main_check2"', text: result("all fine") },
        },
        expect: { result: "all fine" },
      },
      "workflows/review": { replies: { START: result("good") }, expect: { result: "good" } },
      "workflows/verdict.yaml": {
        replies: {
          START: [{ verdict: "revise", notes: "A typo" }, { verdict: "approve" }]
            .map((output) => ({ output })),
          FIX: { prompt_contains: "A typo", text: goto("START") },
        },
        expect: { result_contains: "approve" },
      },
      "workflows/publish.yaml": {
        setup: "printf 'build:\\n\\ttest -e tried || ! touch tried\\npublish:\\n' >Makefile",
        expect: { result: "published" },
      },
      "workflows/deploy.yaml": {
        cancel_at: "DEPLOY",
        expect: { failure: "cancelled", check: "test ! -e lock-test" },
      },
    },
  },

  "docs/step-workflows.md": {
    blocks: {
      "const current": {
        given: `import { Rayline, Worker, workflow } from "rayline";
          const ray = new Rayline({ endpoint: "http://localhost:8080" });`,
        then: `const [{ runId }] = (await ray.runs.list()).runs;
          console.log((await ray.runs.wait(runId)).output);`,
        prints: "paid",
      },
    },
  },

  "docs/teams.md": {
    needsSandbox: true,
    tests: {
      "workflows/release.yaml": {
        asks: { START: { by: "ops", answer: "reject" } },
        expect: { result: "Held back" },
      },
    },
  },

  "docs/testing-workflows.md": { blocks: { "runs-on:": { notRun: "It needs GitHub Actions" } } },

  "docs/traces.md": {
    files: { "workflows/refund.yaml": ENDS },
    blocks: {
      "$TRACE_ID": {
        before: `$ curl localhost:8080/v1/api/runs -d '{"definition_id": "refund.yaml"}' >run.json
$ TRACE_ID=$(jq -r .trace_id run.json)
$ until curl localhost:8080/v1/api/traces/$TRACE_ID; do sleep 0.1; done`,
      },
    },
  },

  "docs/tutorial.md": {
    needsSandbox: true,
    claude: ({ followsToolCall }) =>
      followsToolCall
        ? goto("REVIEW")
        : { tool: "Write", input: { file_path: "NOTES.md", content: "The login works.\n" } },
    blocks: { "ray backup": { after: "$ git show ray/first:NOTES.md\nThe login works." } },
  },

  "docs/webhooks.md": {
    needsSandbox: true,
    files: {
      "workflows/issue-to-pr/workflow.yaml": 'title: "#${input.number}"',
      "workflows/issue-to-pr/START.sh": `echo '<wait event="merged" key="7">DONE</wait>'`,
      "workflows/issue-to-pr/DONE.sh": `echo '${result("merged")}'`,
      // Its delivery is to fail, so that there is one to retry.
      "workflows/deploy.yaml": "states: {}",
      "mended.yaml": ENDS,
      "github.sh":
        `signature=$(printf %s "$3" | openssl dgst -sha256 -r -hmac "$RAY_WEBHOOK_GITHUB")
        curl -sf "$1/hooks/github" -H "X-GitHub-Event: $2" --json "$3" \\
          -H "X-Hub-Signature-256: sha256=\${signature%% *}"`,
    },
    blocks: {
      "hooks/deploy": {
        before: `$ SECRET=$(openssl rand -hex 16) && RAY_WEBHOOK_DEPLOY=$SECRET
$ ray serve --root workflows`,
        after: "$ until ray webhooks deliveries --status failed | grep deploy; do sleep 0.1; done",
      },
      "ray webhooks retry": {
        before: `$ cp mended.yaml workflows/deploy.yaml
$ until ray workflows | grep 'deploy.yaml *state'; do sleep 0.1; done`,
        after: `$ sh github.sh localhost:8080 issues '{"action": "opened", "issue": {"number": 7}}'
$ sh github.sh localhost:8080 pull_request '{"pull_request": {"merged": true, "number": 7}}'
$ until ray runs list | grep '#7 *succeeded'; do sleep 0.1; done`,
      },
    },
  },

  "docs/worker-protocol.md": {
    blocks: {
      '"known_results"': {
        check: (text) => expect(ClaimBody.parse(JSON.parse(text))).toEqual(JSON.parse(text)),
      },
      '"poll[1]"': { check: (text) => Lease.shape.new_results.parse([JSON.parse(text)]) },
      '"leave"': { after: "$ curl localhost:8080/v1/api/asks | jq -r '.asks[0].prompt'\nRefund?" },
    },
  },

  "docs/workers.md": {
    needsSandbox: true,
    tests: {
      "workflows/fix.yaml": { expect: { result_contains: "Built on" } },
      "workflows/train.yaml": {
        setup: "printf 'data:\\nmodel:\\n' >Makefile",
        expect: { result: "published" },
      },
    },
    blocks: {
      "ray worker --url": {
        before: "$ git clone --quiet . ../clone && cd ../clone",
        after: "$ cd ../project\n$ ray runs start fix.yaml --wait\n…\nBuilt on …",
      },
    },
  },

  "docs/workspaces.md": {
    tests: {
      "workflows/bump.yaml": {
        asks: { REVIEW: { diff_contains: "+1.2.0", answer: "yes" } },
        expect: { result: "ray/test" },
      },
      "workflows/build.yaml": {
        setup: "echo .env >.gitignore; echo PORT=1 >.env",
        replies: { START: { run: "grep PORT .env", text: result("nothing") } },
        expect: { result: "nothing" },
      },
      "workflows/split.yaml": {
        replies: {
          FIX: { run: "touch $RANDOM$$; git add -A; git commit -qm Fix", text: result("done") },
        },
        expect: { result: "merged", check: 'test "$(git ls-tree "$RAY_BRANCH" | wc -l)" -eq 2' },
      },
    },
  },
};
