import * as z from "zod";

export const DiffFile = z.object({
  path: z.string().describe("As git prints it: in quotes if it holds a control character"),
  old_path: z.string().optional(),
  status: z.enum(["added", "deleted", "modified", "renamed"]),
  old_mode: z.string().optional(),
  mode: z.string().optional(),
  added: z.int(),
  removed: z.int(),
  is_binary: z.boolean().describe("Also for a file over 1 MiB. It has no hunks and no counts"),
  hunks: z.string(),
  is_cut: z.boolean().describe("Whether `hunks` lacks some of its lines"),
});
export type DiffFile = z.infer<typeof DiffFile>;

/** A bounded preview of a run's changes. The counts cover the files that `files` leaves out too. */
export const Diff = z.object({
  base: z.string(),
  file_count: z.int(),
  added: z.int(),
  removed: z.int(),
  files: z.array(DiffFile),
});
export type Diff = z.infer<typeof Diff>;
