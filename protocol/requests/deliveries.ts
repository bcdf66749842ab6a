import * as z from "zod";
import { OptionalName } from "../../core/base/validation.ts";
import { DeliveryStatus } from "../fields.ts";
import { InProject, pageLimit, WholeNumber } from "./fields.ts";

export const DeliveryQuery = z.object({
  ...InProject,
  webhook: OptionalName,
  status: DeliveryStatus.optional(),
  limit: pageLimit(50, 200),
  cursor: WholeNumber.optional(),
});
