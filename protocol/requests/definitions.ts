import * as z from "zod";
import { Id, Name, optional, Version } from "../../core/base/validation.ts";
import { PayloadObject } from "../fields.ts";
import { InProject, WholeNumber } from "./fields.ts";

const MAX_REGISTERED = 1000;

export const DefinitionDocument = z.object({
  id: Id,
  kind: optional(z.literal("workflow")),
  version: optional(Version),
  // The body is stored as it was sent, so it is validated separately.
  body: PayloadObject.meta({ $ref: "#/components/schemas/DefinitionBody" }),
}).meta({ id: "Document" });

export const RegistrationBody = z.object({
  ...InProject,
  worker_id: Name,
  definitions: z.array(DefinitionDocument).max(MAX_REGISTERED).default([]),
  deploy: optional(z.boolean()).meta({
    description: "Set when the worker starts, and not when it reconnects: " +
      "each body with no version becomes the highest version",
  }),
});

export const DefinitionQuery = z.object({ ...InProject, id: z.string().optional() });

export const VersionQuery = z.object({ ...InProject, version: WholeNumber.optional() });

export const ProblemQuery = z.object({
  include: z.literal("skipped").describe("Adds the folders that are no workflows").optional(),
});
