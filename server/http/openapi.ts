// The OpenAPI document, made from the routes and the schemas that check their requests.

import * as z from "zod";
import type { JsonObject } from "../../core/base/json.ts";
import { VERSION } from "../../core/base/version.ts";
import { Body } from "../../core/forms/step/language/body.ts";
import * as replies from "../../protocol/replies/mod.ts";
import { apiOf, type Route } from "./route.ts";

const SCHEMAS = "#/components/schemas/";

const COMPONENTS: [string, z.ZodType][] = Object.entries({ ...replies, DefinitionBody: Body });

export function openApiDocument(routes: Route[]): JsonObject {
  const schemas: JsonObject = {};
  const describe = (schema: z.ZodType): JsonObject => {
    const text = JSON.stringify(z.toJSONSchema(schema, { io: "input", unrepresentable: "any" }));
    const { $schema: _, $defs, ...described } = JSON.parse(
      text.replaceAll('"#/$defs/', `"${SCHEMAS}`),
    );
    Object.assign(schemas, $defs);
    return described;
  };
  for (const [name, schema] of COMPONENTS) {
    const described = describe(schema);
    schemas[name] ??= described;
  }
  const paths: Record<string, JsonObject> = {};
  for (const route of routes.filter(({ reply, status }) => reply ?? status)) {
    const path = route.path.replace(/:(\w+)(\{.*\})?/g, "{$1}");
    paths[path] = {
      ...paths[path],
      [route.method.toLowerCase()]: operationOf(route, path, describe),
    };
  }
  return {
    openapi: "3.1.0",
    info: { title: "Rayline", version: VERSION },
    paths,
    components: {
      schemas,
      securitySchemes: {
        bearer: { type: "http", scheme: "bearer" },
        header: { type: "apiKey", in: "header", name: "x-mcpd-key" },
      },
    },
  };
}

function operationOf(
  route: Route,
  path: string,
  describe: (schema: z.ZodType) => JsonObject,
): JsonObject {
  const { summary, scope, query, body, reply, status = 200 } = route;
  const { properties = {}, required = [] } = (query ? describe(query) : {}) as {
    properties?: JsonObject;
    required?: string[];
  };
  const bodies = Object.entries(body ? { "application/json": body } : route.rawBodies ?? {});
  return {
    operationId: route.method.toLowerCase() + path.replace(/\W+/g, "_").replace(/_$/, ""),
    summary,
    security: scope === "public" ? [] : [{ bearer: [scope] }, { header: [scope] }],
    parameters: [
      ...[...path.matchAll(/\{(\w+)\}/g)].map(([, name]) => ({
        name,
        in: "path",
        required: true,
        schema: { type: "string" },
      })),
      ...Object.entries(properties).map(([name, schema]) => ({
        name,
        in: "query",
        required: required.includes(name),
        schema,
      })),
    ],
    requestBody: bodies.length === 0 ? undefined : {
      content: Object.fromEntries(
        bodies.map(([type, schema]) => [type, { schema: describe(schema) }]),
      ),
    },
    responses: {
      [status]: { description: "Success", content: reply && contentOf(reply) },
      default: {
        description: "A refusal",
        content: contentOf(() => apiOf(path) === "v1" ? replies.Error : replies.Refusal),
      },
    },
  };
}

function contentOf(reply: NonNullable<Route["reply"]>): JsonObject {
  if (typeof reply === "string") return { [reply]: {} };
  return { "application/json": { schema: referenceTo(reply(replies)) } };
}

function referenceTo(schema: z.core.$ZodType): JsonObject {
  if (schema instanceof z.ZodArray) return { type: "array", items: referenceTo(schema.element) };
  const [name] = COMPONENTS.find(([, component]) => component === schema)!;
  return { $ref: SCHEMAS + name };
}
