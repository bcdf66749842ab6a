import { copyFile, mkdir, readdir, readFile, rm } from "node:fs/promises";
import { join } from "node:path";
import { workflow } from "../../sdk/mod.ts";

const KINDS = ["invoice", "contract", "letter"] as const;
type Kind = typeof KINDS[number];

/** A real one would call a model here, and report its tokens with ctx.setUsage. */
function guessKind(text: string): Kind | null {
  const named = KINDS.filter((kind) => text.toLowerCase().includes(kind));
  return named.length === 1 ? named[0]! : null;
}

/** Copies each document of `inbox` to a folder of `archive` for its kind, or else copies none. */
export const classifyDocuments = workflow(
  { id: "classify_documents" },
  async (ctx, { inbox, archive }: { inbox: string; archive: string }) => {
    const names = await ctx.step("list", async () => (await readdir(inbox)).sort());
    const filed = new Map<string, Kind>();
    try {
      await ctx.map("documents", names, async (ctx, name) => {
        const guess = await ctx.step(
          "classify",
          async () => guessKind(await readFile(join(inbox, name), "utf8")),
          { retry: { maxAttempts: 3 } },
        );
        const kind = guess ??
          (await ctx.ask("review", { question: `What is ${name}?`, choices: KINDS })).choice;
        // Before the step, since a cancel may come when it has had its effect but has not ended.
        filed.set(name, kind);
        await ctx.step("file", async () => {
          await mkdir(join(archive, kind), { recursive: true });
          await copyFile(join(inbox, name), join(archive, kind, name));
        }, { effect: "at_most_once" });
      }, { concurrency: 8 });

      const input = KINDS.map((kind) =>
        `${kind}s: ${[...filed.values()].filter((one) => one === kind).length}`
      ).join(", ");
      return await ctx.call<string>("summary", { definition: "summary.yaml", input });
    } catch (error) {
      // Over all the names, so that a document has the same key whichever others were filed.
      await ctx.map("undo", names, async (ctx, name) => {
        const kind = filed.get(name);
        if (!kind) return;
        await ctx.step("unfile", () => rm(join(archive, kind, name), { force: true }));
      });
      throw error;
    }
  },
);
