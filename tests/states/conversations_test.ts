import { expect } from "expect";
import { sha256 } from "../../core/base/ids.ts";
import { savedConversations } from "../../core/engine/blobs.ts";
import { CLAUDE } from "../../core/worker/agents/claude/claude.ts";
import { ConversationFile } from "../../core/worker/agents/conversation_file.ts";
import { loadSnapshot, saveSnapshot } from "../../core/worker/conversations/snapshots.ts";
import { withSavedConversations } from "../../core/worker/conversations/turns.ts";
import { openWorkshop } from "../executors/workshop.ts";
import { createWorld } from "../support/world.ts";

const textOf = (entries) => entries.map((entry) => `${JSON.stringify(entry)}\n`).join("");

/** As Claude Code writes the `count` first turns of a conversation, or copies them for a branch. */
const turnsOf = (count, sessionId) =>
  Array.from({ length: count }, (_, turn) => ({
    uuid: `turn ${turn}`,
    message: { cwd: `kept ${turn}`, text: Array.from("1234", (n) => sha256(turn + n)).join(" é") },
    sessionId,
    gitBranch: `branch of ${sessionId}`,
  }));

/** A run that has ended, to save conversations in. */
async function archiveOf(world) {
  const run = await world.start("flow");
  await run.ended();
  const { store } = world.daemon.runtime.engine;
  return savedConversations(store, run.id, store.transact);
}

const ENDS_AT_ONCE = { "flow/START.sh": "echo '<result>ok</result>'" };

Deno.test("a conversation that is branched at every turn is stored in linear space, and each snapshot comes back whole", async () => {
  await using world = await createWorld(ENDS_AT_ONCE);
  const archive = await archiveOf(world);
  const { blobs } = world.daemon.runtime.engine.store;
  const { add } = blobs;
  let storedBytes = 0;
  blobs.add = { run: (blob) => (storedBytes += blob.body.length, add.run(blob)) };
  const save = (id, text) =>
    saveSnapshot(archive, { id, format: CLAUDE.conversations, read: (take) => take(text) });
  const branchText = (turn) => {
    const own = (uuid) => ({ uuid: `${uuid} ${turn}`, sessionId: `branch${turn}` });
    return textOf([own("opening"), ...turnsOf(turn, `branch${turn}`), own("aside")]);
  };

  const bytesAt = [];
  for (let turn = 4; turn <= 240; turn += 4) {
    await save("main", textOf(turnsOf(turn, "main")));
    await save(`branch${turn}`, branchText(turn));
    bytesAt[turn] = storedBytes;
  }

  // Whole copies would make the second half three times the first.
  expect(bytesAt[240] - bytesAt[120]).toBeLessThan(1.3 * bytesAt[120]);
  const load = async (id) =>
    loadSnapshot(archive, await archive.latest(id), { id, format: CLAUDE.conversations });
  expect(await load("main")).toBe(textOf(turnsOf(240, "main")));
  expect(await load("branch80")).toBe(branchText(80));
});

Deno.test("the CLI's copy is replaced when it is behind the store's or a link, and kept when it is ahead", async () => {
  await using world = await createWorld(ENDS_AT_ONCE);
  await using shop = await openWorkshop((dir) => ({ HOME: dir }));
  const { reserve } = shop.supervisor;
  const turn = { ...shop.context, options: {} };
  const archive = { saved: await archiveOf(world), reserve };
  const file = new ConversationFile(CLAUDE.conversations, "c1", { ...turn, reserve });
  const upTo = (count) => textOf(turnsOf(count, "c1"));
  await file.write(`${upTo(2)}{"type":"api-request"}\n{"torn`);
  await saveSnapshot(archive.saved, file);
  const [folder] = Deno.readDirSync(shop.path(".claude/projects"));
  const path = shop.path(`.claude/projects/${folder.name}/c1.jsonl`);

  const reading = { keepsFiles: true, runTurn: () => ({ text: Deno.readTextFileSync(path) }) };
  const history = { kind: "continue", conversation: { id: "c1" } };
  const seenByCli = async () =>
    (await withSavedConversations(reading, archive).runTurn(null, { ...turn, history })).text;

  await file.write(upTo(1));
  expect(await seenByCli()).toBe(upTo(2));
  await file.write(upTo(3));
  expect(await seenByCli()).toBe(upTo(3));
  Deno.renameSync(path, shop.path("private"));
  Deno.symlinkSync(shop.path("private"), path);
  expect(await seenByCli()).toBe(upTo(2));
  expect(Deno.readTextFileSync(shop.path("private"))).toBe(upTo(3));
});

Deno.test("a state whose first turn was killed starts over if nobody has that turn's conversation", async () => {
  await using world = await createWorld(ENDS_AT_ONCE);
  await using shop = await openWorkshop((dir) => ({ HOME: dir }));
  const conversation = { id: "begun" };
  const { reserve } = shop.supervisor;
  const archive = { saved: await archiveOf(world), reserve, fallbackHistory: { kind: "fresh" } };
  const echo = { keepsFiles: true, runTurn: (_slot, { history }) => ({ history }) };
  const turn = { ...shop.context, options: {}, history: { kind: "continue", conversation } };
  const used = async () =>
    (await withSavedConversations(echo, archive).runTurn(null, turn)).history;

  expect(await used()).toEqual({ kind: "fresh" });
  const file = new ConversationFile(CLAUDE.conversations, "begun", { ...turn, reserve });
  await file.write('{"type":"queue-operation"}\n');
  expect(await used()).toEqual({ kind: "fresh" });
  await file.write('{"type":"queue-operation"}\n{"type":"user","uuid":"u1"}\n');
  expect(await used()).toEqual(turn.history);
});

Deno.test("a retry with fresh leaves the paused agent's conversation, and no other", async () => {
  const gone = { kind: "failed", message: "No conversation found", permanent: true };
  await using world = await createWorld({
    "flow/START.md": "start",
    "flow/LOST.md": "lost",
    "flow/SIDE.md": "side",
    "flow/END.md": "end",
  }, {
    model: ({ prompt, history }) =>
      ({
        start: '<fork next="LOST">SIDE</fork>',
        side: '<ask next="END">Go on?</ask>',
        lost: history.kind === "fresh" ? "<result>done</result>" : gone,
        end: "<result>over</result>",
      })[prompt],
  });
  const run = await world.start("flow");
  const ask = await run.nextAsk();
  await run.event("agent_paused");

  expect((await world.post(`${run.path}/retry`, { fresh: true })).status).toBe(200);
  await ask.answer("yes");

  expect((await run.ended()).result).toBe("done");
  expect(world.turns.find(({ prompt }) => prompt === "end").history.kind).toBe("continue");
});
