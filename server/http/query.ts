// A request's query. A parameter that a read does not know is refused: to ignore a filter would be
// to answer with rows that were not asked for.

import * as z from "zod";
import { badField, parseOrRefuse } from "../../core/base/validation.ts";
import { CommaList } from "../../protocol/requests/fields.ts";
import { apiOf, type Route } from "./route.ts";

/** `params` has every value of each parameter. An empty value is none. */
export function readQuery(route: Route, params: Record<string, string[] | undefined>): unknown {
  const { method, path, scope, query } = route;
  const fields: Record<string, z.ZodType> = query instanceof z.ZodObject ? query.shape : {};
  const values: Record<string, string> = {};
  for (const [name, all] of Object.entries(params)) {
    const distinct = [...new Set(all)].filter((value) => value !== "");
    if (distinct.length === 0) continue;
    if (Object.hasOwn(fields, name)) {
      if (distinct.length > 1 && fields[name] !== CommaList) {
        throw badField([name], "must be given only once");
      }
      values[name] = distinct.join(",");
    } else if (method !== "POST" && scope !== "public") {
      // Clients name their project in every call, also where a run's id has settled it.
      if (name === "project" && apiOf(path) === "v1") continue;
      const known = Object.keys(fields).join(", ") || "none";
      throw badField([name], `is not a parameter of this route, which takes ${known}`);
    }
  }
  return query && parseOrRefuse(query, values, { code: "bad_parameter" });
}
