// The copy of a store from before its upgrade holds all that has been deleted from the store since.

import { rm } from "node:fs/promises";
import { explain } from "../base/errors.ts";
import { statIfThere } from "../base/files.ts";
import { DAY_MS } from "../base/limits.ts";
import { upgradeCopyOf } from "../base/pool.ts";
import type { Tally } from "./removal.ts";

export const UPGRADE_COPY_LIFE_MS = 7 * DAY_MS;

export async function removeUpgradeCopies(
  storeFiles: string[],
  tally: Tally,
  madeBeforeMs = Infinity,
): Promise<void> {
  for (const copy of storeFiles.map(upgradeCopyOf)) {
    try {
      const file = statIfThere(copy);
      if (file && Number(file.mtime) < madeBeforeMs) await rm(copy, { force: true });
    } catch (error) {
      tally.left.add(`${copy} (${explain(error)})`);
    }
  }
}
