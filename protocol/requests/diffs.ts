import * as z from "zod";

export const DiffQuery = z.object({
  at: z.string().min(1).describe("The changes before this step: its key, or its name").optional(),
  step: z.string().min(1).describe("Only this step's own changes").optional(),
}).refine(({ at, step }) => !at || !step, { path: ["step"], error: "cannot be given with at" });
export type DiffQuery = z.infer<typeof DiffQuery>;
