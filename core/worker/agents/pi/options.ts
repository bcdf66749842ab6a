// A manifest's `backend.options` for pi. Each description finishes the sentence "Make it ...".

import * as z from "zod";

const THINKING_LEVELS = ["off", "minimal", "low", "medium", "high", "xhigh", "max"] as const;

const Word = z.string().regex(/^[^\0]+$/);
const Switch = z.boolean().describe("true or false");
const Paths = z.array(Word).describe("a list of paths, such as [./one, ./two]");

export const PI_OPTIONS = {
  provider: Word.describe("a provider's name, such as anthropic"),
  thinking: z.enum(THINKING_LEVELS).describe(`one of ${THINKING_LEVELS.join(", ")}`),
  no_tools: Switch,
  no_builtin_tools: Switch,
  tools: z.array(Word).describe("a list of tool names, such as [read, grep]"),
  extensions: Paths,
  skills: Paths,
  no_extensions: Switch,
  no_skills: Switch,
  session_dir: Word.describe("the path of a folder"),
};

export const PiOptions = z.object(PI_OPTIONS).partial();
export type PiOptions = z.infer<typeof PiOptions>;
