// The load. Every script notes in `$RECORDS/bodies` that it began, which no crash can take back.

import { task, waitFor } from "../support/steps.ts";

export const HOOK_SECRET = "the-secret-of-the-crash-test";
export const MAX_LIVE_ORDERS = 2;
/** The steps that name the limit `packing`, which lets one execute at a time. */
export const LIMITED_STEP = /PACK\.sh|^each\[/;

const CONFIG = `
[raymond]
sandbox = false

[limit.orders]
runs = ${MAX_LIVE_ORDERS}
workflows = ["order"]

[limit.packing]
steps = 1

[limit.team]
usd = "1000/month"
workflows = ["*"]

[[webhook]]
name = "shop"
verify = "token"
workflow = "batch"
`;

const script = (path, body) => [
  `${path}.sh`,
  `echo "$RAYMOND_WORKFLOW_ID $RAYMOND_AGENT_ID/${path.split("/")[1]}.sh[0]" >> "$RECORDS/bodies"
  ${body}`,
];

/** With no workspace, so its files are in its task folder alone. */
const ORDER = [
  [
    "order/workflow.yaml",
    "state_options: { PAY: { effect: at_most_once }, PACK: { limit: packing } }",
  ],
  script(
    "order/START",
    `echo '<fork input="a">PACK</fork><fork input="b">PACK</fork><join>PAY</join>'`,
  ),
  // Now and then it hangs, deaf to SIGTERM and with a child, until a crash ends it.
  script(
    "order/PACK",
    `is_wild() { [ -e "$RECORDS/bodies" ] && [ ! -e "$RECORDS/calm" ]; }
    if is_wild && (( RANDOM % 12 == 0 )); then
      trap '' TERM; (while is_wild; do sleep 0.5; done) & wait
    fi
    sleep 0.02; echo "<result>$RAYMOND_INPUT</result>"`,
  ),
  script(
    "order/PAY",
    `echo "$RAYMOND_INPUT" > "$RAYMOND_TASK_FOLDER/packed"; sleep 0.05
    echo '<sleep for="30ms">ASK</sleep>'`,
  ),
  script("order/ASK", `echo '<ask next="FILE" upload_bucket="true">Receipts?</ask>'`),
  script(
    "order/FILE",
    `cd "$RAYMOND_TASK_FOLDER"; files=asks/$RAYMOND_ASK_ID
    echo "$RAYMOND_INPUT" $(ls "$files") $(cat "$files"/* | wc -c) > filed
    echo "<wait event='go' key='$RAYMOND_WORKFLOW_ID'>END</wait>"`,
  ),
  script(
    "order/END",
    `cd "$RAYMOND_TASK_FOLDER"; echo "<result>$(cat packed) $(cat filed) $RAYMOND_INPUT</result>"`,
  ),
];

/** In a worktree. Its result is what is left of each kind of file that it wrote. */
const editing = (id, manifest) => [
  [
    `${id}/workflow.yaml`,
    `workspace: { kind: worktree, setup: "echo installed > ignored" }\n${manifest}`,
  ],
  script(
    `${id}/START`,
    `set -e; for file in committed uncommitted "$RAYMOND_TASK_FOLDER/note"; do
      echo "$RAYMOND_INPUT" > "$file"
    done
    git add committed; git commit -q --allow-empty -m first; sleep 0.05
    echo '<ask next="PUSH">Ship it?</ask>'`,
  ),
  script(
    `${id}/PUSH`,
    `set -e; git add -A; git commit -q --allow-empty -m second; sleep 0.05
    echo "<result>$(cat README ignored committed uncommitted "$RAYMOND_TASK_FOLDER/note")</result>"`,
  ),
];

export const FILES = Object.fromEntries([
  [".raymond/config.toml", CONFIG],
  [".gitignore", "ignored\nconversations\nbackups\n"],
  ["README", "base\n"],
  ...ORDER,
  ...editing("edit", "finally: CLEAN"),
  script("edit/CLEAN", "echo '<result>clean</result>'"),
  ...editing("remote", "queue: build\nstate_options: { PUSH: { effect: at_most_once } }"),
]);

export const PACKED =
  '[{"agent_id":"main_pack1","result":"a"},{"agent_id":"main_pack2","result":"b"}]';

export const DEFINITIONS = {
  batch: [
    {
      id: "each",
      kind: "foreach",
      over: "input.items",
      concurrency: 2,
      body: task("item", { limit: "packing" }),
    },
    task("charge", { effect: "at_most_once" }),
    { id: "nap", kind: "sleep", ms: 30 },
    { id: "approve", kind: "ask", question: "Go on?" },
    waitFor("paid", { key: "${input.name}", timeout_ms: 3_600_000 }),
    task("close"),
  ],
  parent: [task("open"), { id: "child", kind: "subworkflow", definition: "order" }, task("close")],
};

/** The code workflow. `step` is `ctx.step` with a body that notes what it does. */
export async function refund(ctx, step, { name }) {
  await Promise.all([step("quote"), step("check")]);
  const { text } = await ctx.ask("approve", { question: "Go on?" });
  await step("pay", { effect: "at_most_once" });
  const paid = await ctx.waitFor("paid", { event: "go", key: name });
  await step("close");
  return `${text} ${paid}`;
}
