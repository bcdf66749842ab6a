import { expect } from "expect";
import { newForkId, newRunId } from "../../core/forms/state/launch.ts";
import { openStore } from "../../core/store/store.ts";
import { createFolder } from "../support/folder.ts";

Deno.test("a start cannot take the id of a fork that is still being copied", () => {
  using folder = createFolder();
  using store = openStore(folder.path("runs.db"));
  const source = { store, nowMs: 0, random: { hex: (digits) => "0".repeat(digits) } };
  expect(newForkId(source)).not.toBe(newRunId(source));
});
