import { Buffer } from "node:buffer";
import { expect } from "expect";
import { z } from "zod";
import { startChat } from "../support/loopback.ts";
import { until } from "../support/until.ts";
import { seriousFindings } from "./browser.ts";
import { browserTests, flow } from "./stories.ts";

const test = browserTests();

const Refund = z.object({
  amount_usd: z.number().max(100).describe("With tax"),
  reason: z.enum(["damaged", "late"]).default("late"),
  notifyCustomer: z.boolean(),
  note: z.string().nullable(),
  address: z.object({ city: z.string() }).optional(),
  lines: z.array(z.object({ sku: z.string().min(3), count: z.int() })).min(1),
  extra: z.record(z.string(), z.number()).optional(),
});

const EDIT = flow("edit", {
  "START.sh": `echo changed > page.txt; echo 'Read me' > "$RAYMOND_TASK_FOLDER/notes.txt"
    echo '<ask next="LAST" diff="true" display_files="notes.txt" upload_slots="mine.txt">Good?</ask>'`,
  "LAST.sh": `echo "<result>$RAYMOND_INPUT, by $RAY_ANSWERED_BY</result>"`,
}, "workspace: worktree");

test(
  "a phone with no key answers from a link: a form, and an ask with files and changes",
  async (serve, step) => {
    await using chat = startChat();
    const { project, daemon, page, steps } = await serve(EDIT, {
      env: {
        RAY_NOTIFY_URL: chat.url,
        RAY_ADMIN_KEY: "the-admin-key",
      },
      headers: { authorization: "Bearer the-admin-key" },
      tab: { viewport: { width: 360, height: 740 }, hasTouch: true },
    });
    const linkOf = async (run) =>
      (await until(() => chat.posts.find(({ data }) => data.run_id === run.id))).answer_url.split(
        "#",
      )[1];
    const field = (label) => page.getByLabel(label, { exact: true });
    const errorAt = (label, text) => page.sees(text, `.field:has(> label:text-is("${label}"))`);
    const nodes = [{
      id: "approve",
      kind: "ask",
      question: "Refund **${input}**?",
      choices: ["Refund", "Refuse"],
      schema: z.toJSONSchema(Refund, { io: "input" }),
    }];
    const refund = () =>
      steps.begin(
        { title: "Order ${input}", steps: nodes, output: "${steps.approve.output}" },
        "A17",
      );

    await step("a schema is a form, which shows each refusal at its field", async () => {
      const run = await refund();
      const link = await linkOf(run);
      await page.visit(link);
      await page.sees("Order A17");
      await field("Amount usd").fill("12,5");
      await page.push("Add to Lines");
      await field("Sku").fill("x");
      await page.push("Refund");
      await errorAt("Amount usd", "Type a number");
      await errorAt("Count", "This is required");

      await field("Amount usd").fill("120.5");
      await field("Count").fill("2");
      await field("Extra (optional)").fill('{"a": "one"}');
      await page.reload();
      await page.push("Refund");
      await errorAt("Amount usd", "Amount usd must be <= 100");
      await errorAt("Sku", "fewer than 3 characters");
      await errorAt("Extra (optional)", "value.extra.a must be a number");
      await page.locator("input:focus[aria-invalid=true]").waitFor();
      expect(await seriousFindings(page)).toEqual([]);

      await field("Amount usd").fill("99.5");
      await field("Sku").fill("mug");
      await field("Extra (optional)").fill("");
      await field("Notify customer").check();
      await page.push("Refund");
      await page.sees("Your answer was sent");
      expect((await run.ended()).output).toEqual({
        choice: "Refund",
        text: "",
        by: "link:notification",
        value: {
          amount_usd: 99.5,
          reason: "late",
          notifyCustomer: true,
          note: null,
          lines: [{ sku: "mug", count: 2 }],
        },
      });

      await page.reload();
      await page.sees("This link no longer works");
      const paths = page.requested.map((url) => new URL(url)).map(({ pathname, search }) =>
        pathname + search
      );
      expect(new Set(paths.filter((path) => !path.startsWith("/ui/")))).toEqual(
        new Set(["/", "/v1/api/linked-ask"]),
      );
      expect(await page.evaluate(() => Object.keys(localStorage))).toEqual([]);
    });

    await step("the link shows the ask's files and changes, and takes an upload", async () => {
      project.git("add", "edit");
      project.git("commit", "--message", "First");
      const run = await daemon.start("edit");
      await page.visit(await linkOf(run));
      await page.sees("+changed", ".changes");
      await page.sees("Read me", ".file");
      await page.locator("[type=file]").setInputFiles({
        name: "a.txt",
        mimeType: "text/plain",
        buffer: Buffer.from("mine"),
      });
      await field("Your answer").fill("Fine");
      await page.push("Send");
      expect((await run.ended()).result).toBe("Fine, by link:notification");
    });

    await step("two runs with the same ask id keep their own drafts in the inbox", async () => {
      const [first, second] = [await refund(), await refund()];
      await page.evaluate(() => localStorage.setItem("rayline.key", "the-admin-key"));
      await page.visit(`/inbox/${first.id}/approve`);
      await page.reload();
      await field("Amount usd").fill("1");
      await page.visit(`/runs/${second.id}`);
      await page.hasStatus("Needs you");
      expect(await field("Amount usd").inputValue()).toBe("");
    });
  },
);
