// All that happened in a simulation, as lines that are the same wherever and whenever it runs.

import { basename } from "node:path";
import { demand } from "./ledger.ts";

const NO_TRACE = "a command that was undone leaves no trace";

// The journal is told row by row, and a scope's hash depends on its folder.
const TABLES = `SELECT name FROM sqlite_schema
  WHERE type = 'table' AND name NOT IN ('journal', 'scopes', 'pins', 'definitions')`;

export function createStory(folder, onLine) {
  const portable = (text) => text.replaceAll(basename(folder.dir), "project");
  const story = {
    /** Commands, and indented under them journal rows and leases. */
    lines: [],
    /** What the store held now and then. */
    tables: [],
    log(line) {
      story.lines.push(portable(line));
      onLine?.(story.lines.at(-1));
    },
    noteTables(rows) {
      for (const { name } of rows(TABLES)) {
        story.tables.push(portable(JSON.stringify({ [name]: rows(`SELECT * FROM ${name}`) })));
      }
    },
  };
  return story;
}

export function checkTwins(story, twin) {
  for (const part of ["lines", "tables"]) {
    for (let at = 0; at < Math.max(story[part].length, twin[part].length); at++) {
      const [withUndone, without] = [story[part][at], twin[part][at]];
      demand(withUndone === without, NO_TRACE, { withUndone, without });
    }
  }
}
