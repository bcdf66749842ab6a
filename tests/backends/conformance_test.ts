// What docs/backends.md says that each backend can do, shown with the real agent from the requests
// that reach a mock model. A turn starts a large program, so each one shows several abilities.

import { expect } from "expect";
import { Prices } from "../../core/base/prices/prices.ts";
import { BACKENDS } from "../../core/worker/agents/registry.ts";
import { CODEX_MODEL } from "../support/acp_clis.ts";
import { isGone, openWorkshop } from "../executors/workshop.ts";
import { costOf } from "../support/mock_model.ts";
import { isAlive, until } from "../support/until.ts";
import { AGENTS, startModelFor } from "./agents.ts";

/** Codex gives no dollars. At these rates its requests cost what the others' do. */
const RATES = { input: 2, output: 10 };
const BOOK = { id: "test", models: new Map([[CODEX_MODEL, RATES], ["gpt-6-sol", RATES]]) };

const has = (texts, part) => texts.some((text) => text.includes(part));

async function open(name) {
  const agent = AGENTS[name];
  const model = startModelFor();
  const shop = await openWorkshop((dir) => agent.env(model, `${dir}/home`));
  const backend = BACKENDS[name].create(shop.clock, new Prices(BOOK));
  return {
    shop,
    /** `replies` are the model's, in order. A function is called as its request arrives. */
    async turn(prompt, replies, overrides = {}) {
      const requests = model.script(replies);
      const events = [];
      const slot = await shop.supervisor.reserve();
      const turn = { prompt, history: { kind: "fresh" }, skipPermissions: false, options: {} };
      const result = await backend.runTurn(
        slot,
        { ...shop.context, ...turn, ...overrides },
        (event) => void events.push(event),
      );
      const eventsOf = (kind) => events.filter((event) => event.kind === kind);
      return { ...result, requests, eventsOf, group: slot.group };
    },
    async [Symbol.asyncDispose]() {
      await shop[Symbol.asyncDispose]();
      await model[Symbol.asyncDispose]();
    },
  };
}

for (const [name, agent] of Object.entries(AGENTS)) {
  Deno.test(`${name} does what its column says`, async (t) => {
    await using cli = await open(name);
    const { shop } = cli;
    // pi never asks, and has its shell only if permissions are skipped.
    const allowing = agent.asks ? { askPermission: async () => true } : { skipPermissions: true };
    let first;
    const from = (kind) => ({ history: { kind, conversation: first.conversation } });

    await t.step("a tool call, a message told, and the cost", async () => {
      let tell;
      const tellThenCall = () => {
        tell({ id: 7, text: "Not that file" });
        return { text: "Looking. <goto>WRONG</goto>", ...agent.shell("echo found-$((6 * 7))") };
      };
      // An agent that takes no message in mid-prompt is prompted once more.
      const replies = [tellThenCall, ...agent.steers ? [] : ["<goto>EARLY</goto>"]];
      first = await cli.turn("/logout the first", [...replies, "<goto>RIGHT</goto>"], {
        ...allowing,
        holdsTag: (reply) => reply.includes("<goto>"),
        onMessage: (listener) => tell = listener,
      });

      expect(first).toMatchObject({
        kind: "answered",
        text: "<goto>RIGHT</goto>",
        costUsd: costOf(first.requests.length),
      });
      expect(first.isCostEstimated ?? false).toBe(!agent.givesDollars);
      expect(has(first.requests[0].userTexts, "/logout the first")).toBe(true);
      expect(has(first.requests[1].toolResults, "found-42")).toBe(true);
      expect(first.eventsOf("tool_call")).toMatchObject([{ detail: "echo found-$((6 * 7))" }]);
      expect(first.eventsOf("tool_result"))
        .toMatchObject([{ output: expect.stringContaining("found-42"), isError: false }]);
      const isTold = first.requests.map(({ body }) =>
        JSON.stringify(body).includes("Not that file")
      );
      expect(isTold).toEqual(agent.steers ? [false, true] : [false, false, true]);
      expect(first.eventsOf("delivered")).toMatchObject([{ id: 7 }]);
    });

    await t.step(
      "a branch, with a model, an effort, and a permission allowed and denied",
      async () => {
        const asked = [];
        const commands = ["sh -c 'echo > allowed'", "sh -c 'echo > denied'"];
        const calls = agent.asks ? commands.map(agent.shell) : [];
        let tell;
        const branch = await cli.turn("the branch", [...calls, "Done."], {
          ...from("branch"),
          ...agent.choice,
          onMessage: (listener) => tell = listener,
          async askPermission({ command }) {
            asked.push(command);
            if (command === commands[0]) return true;
            tell({ id: 8, text: "Too risky" });
            return false;
          },
        });

        expect(branch).toMatchObject({ kind: "answered", costUsd: costOf(calls.length + 1) });
        expect(branch.conversation.id).not.toBe(first.conversation.id);
        const [request] = branch.requests;
        expect(has(request.userTexts, "the first")).toBe(true);
        expect(request.model).toContain(agent.choice.model.split("/").at(-1));
        expect(JSON.stringify({ ...request.body, messages: [], input: [], tools: [], system: [] }))
          .toMatch(agent.effortInRequest);
        if (!agent.asks) {
          return expect(request.body.tools.map(({ name }) => name)).not.toContain("bash");
        }
        expect(asked).toEqual(commands);
        expect([shop.has("allowed"), shop.has("denied")]).toEqual([true, false]);
        expect(JSON.stringify(branch.requests.at(-1).body)).toContain("Too risky");
      },
    );

    await t.step("a continued turn, which is cancelled and leaves no process", async () => {
      const command = agent.shell("sh -c 'echo $$ > pid; exec sleep 600'");
      const turning = cli.turn("the last", [command], { ...from("continue"), ...allowing });
      const pid = await until(() => shop.has("pid") && Deno.readTextFileSync(shop.path("pid")));
      shop.stop();
      const last = await turning;

      expect(last).toMatchObject({ kind: "stopped", conversation: { id: first.conversation.id } });
      expect(last.costUsd).toBeGreaterThan(0);
      const { userTexts } = last.requests[0];
      expect([has(userTexts, "the first"), has(userTexts, "the branch")]).toEqual([true, false]);
      await until(async () => !isAlive(pid) && await isGone(last.group));
    });
  });
}
