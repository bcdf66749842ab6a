import { expect } from "expect";
import { isWorkflow } from "../../../core/forms/state/scopes/discovery.ts";
import { type Files, workshop, zipOf } from "./workshop.ts";

async function workflowsAmong(files: Files) {
  using shop = workshop(files);
  const found = [];
  for (const { name } of Deno.readDirSync(shop.root)) {
    if (await isWorkflow(shop.path(name))) found.push(name);
  }
  return found;
}

Deno.test("a manifest or a states key marks a workflow, even a broken one", async () => {
  const files = {
    "folder/workflow.yaml": "",
    "invalid/workflow.yaml": "a: [",
    "packed.zip": zipOf({ "top/workflow.yaml": "" }),
    "untidy.zip": zipOf({ "workflow.yaml": "", "a/b/c": "" }),
    "corrupt.zip": "words",
    "flow.yml": '{"states": {}}',
    "unparsable.yaml": "states:\n  A: [",
  };
  expect(await workflowsAmong(files)).toHaveLength(Object.keys(files).length);
});

Deno.test("anything else is no workflow", async () => {
  const found = await workflowsAmong({
    "bare/START.sh": "",
    "holder/workflow.yaml": "states: {}",
    "photos.zip": zipOf({ "a/b/c.png": "" }),
    "atlas.yaml": "usa:\n  states: 50",
    "unparsable.yaml": "about: [states",
    "notes.txt": "states:",
  });
  expect(found).toEqual([]);
});
