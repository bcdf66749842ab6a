import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";

const TEXTS = ["Invoice for May", "Contract of sale", "Letter of thanks"];

/** Writes 200 documents, of which 007, 077 and 147 could be of two kinds. */
export function writeSamples(folder: string): { inbox: string; archive: string } {
  const inbox = join(folder, "inbox");
  mkdirSync(inbox, { recursive: true });
  for (let index = 0; index < 200; index++) {
    const text = index % 70 === 7 ? "A letter about an invoice" : TEXTS[index % 3]!;
    writeFileSync(join(inbox, `${String(index).padStart(3, "0")}.txt`), text);
  }
  return { inbox, archive: join(folder, "archive") };
}
