// The load. Every script notes in `bodies` that it began, which no crash can take back.

import { task, waitFor } from "../support/steps.ts";

const script = (name, body) => [
  `order/${name}.sh`,
  `echo "$RAYMOND_WORKFLOW_ID $RAYMOND_AGENT_ID/${name}.sh[0]" >> bodies\n${body}`,
];

export const STATE_FILES = Object.fromEntries([
  ["order/workflow.yaml", "state_options: { PAY: { effect: at_most_once } }"],
  script("START", `echo '<fork input="a">PACK</fork><fork input="b">PACK</fork><join>PAY</join>'`),
  // Now and then it hangs, deaf to SIGTERM and with a child, until a crash ends it.
  script(
    "PACK",
    `if [ ! -e calm ] && (( RANDOM % 8 == 0 )); then
      trap '' TERM; (while [ -e bodies ] && [ ! -e calm ]; do sleep 0.5; done) & wait
    fi
    echo "<result>$RAYMOND_INPUT</result>"`,
  ),
  script(
    "PAY",
    `echo "$RAYMOND_INPUT" > "$RAYMOND_TASK_FOLDER/packed"; sleep 0.05
    echo '<sleep for="30ms">ASK</sleep>'`,
  ),
  script("ASK", `echo '<ask next="FILE" upload_bucket="true">Receipts?</ask>'`),
  script(
    "FILE",
    `cd "$RAYMOND_TASK_FOLDER"; files=asks/$RAYMOND_ASK_ID
    echo "$RAYMOND_INPUT" $(ls "$files") $(cat "$files"/* | wc -c) > filed
    echo "<wait event='go' key='$RAYMOND_WORKFLOW_ID'>END</wait>"`,
  ),
  script(
    "END",
    `cd "$RAYMOND_TASK_FOLDER"; echo "<result>$(cat packed) $(cat filed) $RAYMOND_INPUT</result>"`,
  ),
]);

export const PACKED =
  '[{"agent_id":"main_pack1","result":"a"},{"agent_id":"main_pack2","result":"b"}]';

export const DEFINITIONS = {
  batch: [
    { id: "each", kind: "foreach", over: "input.items", concurrency: 2, body: task("item") },
    task("charge", { effect: "at_most_once" }),
    { id: "nap", kind: "sleep", ms: 30 },
    waitFor("approval", { key: "${input.name}", timeout_ms: 3_600_000 }),
    task("close"),
  ],
  parent: [task("open"), { id: "child", kind: "subworkflow", definition: "order" }, task("close")],
};
