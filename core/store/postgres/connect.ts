// From a URL to a connected client, with TLS as `sslmode` says and as psql would take it.

// @ts-types="@types/pg"
import pg from "pg";
import { explain } from "../../base/errors.ts";
import { Failed, lossOf, refusal } from "./failures.ts";

const SSL_MODES = ["disable", "prefer", "require", "verify-ca", "verify-full"];

const TLS_ERROR = /certificate|issuer|self.signed|\bSSL\b|\bTLS\b/i;

/** `name` is the URL without its password and its options. */
export async function connect(
  text: string,
  timeoutMs: number,
): Promise<{ client: pg.Client; name: string }> {
  const url = parse(text);
  const name = `${url.protocol}//${url.username && `${url.username}@`}${url.host}${url.pathname}`;
  const mode = url.searchParams.get("sslmode") ?? defaultMode(url);
  if (!SSL_MODES.includes(mode)) {
    throw badUrl("has an unknown sslmode", `Use one of ${SSL_MODES.join(", ")}`);
  }
  if (mode === "verify-ca" && (url.searchParams.get("sslrootcert") ?? "system") === "system") {
    const hint = "Name its certificate's file with sslrootcert, or use sslmode=verify-full";
    throw badUrl("has sslmode=verify-ca, and names no authority", hint);
  }
  try {
    const client = await connectWith(url, mode, timeoutMs).catch((error) => {
      const hasNoTls = explain(error).includes("does not support SSL");
      if (mode === "prefer" && hasNoTls) return connectWith(url, "disable", timeoutMs);
      throw error;
    });
    return { client, name };
  } catch (error) {
    if (error instanceof Failed) throw error;
    const cause = explain(error);
    const message = `Cannot use the database ${name}: ${cause}`;
    if (cause.includes("password must be")) {
      const message = `Cannot use the database ${name}: it asks for a password`;
      throw refusal({ code: "bad_config", message, hint: "Put one in the URL" });
    }
    if (error instanceof pg.DatabaseError || !TLS_ERROR.test(cause) || /disconnected/.test(cause)) {
      throw lossOf(error, name);
    }
    const hint = "Check the URL's sslmode, and the certificate that its sslrootcert names";
    throw refusal({ code: "bad_config", message, hint });
  }
}

async function connectWith(given: URL, mode: string, timeoutMs: number): Promise<pg.Client> {
  const url = new URL(given);
  url.searchParams.set("sslmode", mode);
  url.searchParams.set("uselibpqcompat", "true");
  // With no file named, the library trusts the authorities that the runtime does.
  if (url.searchParams.get("sslrootcert") === "system") url.searchParams.delete("sslrootcert");
  let client: pg.Client;
  try {
    client = new pg.Client({
      connectionString: url.href,
      connectionTimeoutMillis: timeoutMs,
      fallback_application_name: "rayline",
    });
  } catch (error) {
    const message = `The database's URL cannot be used: ${explain(error)}`;
    const hint = "Check the files that it names. For one outside the project, see --allow-read";
    throw refusal({ code: "bad_config", message, hint });
  }
  // Otherwise the library would take PGPASSWORD, which steps inherit, or look for ~/.pgpass.
  if (!url.password && !url.searchParams.has("password")) client.password = "";
  // An error that nobody listens for would end the thread.
  client.on("error", () => {});
  try {
    await client.connect();
    return client;
  } catch (error) {
    client.connection.stream.destroy();
    throw error;
  }
}

function defaultMode({ searchParams }: URL): string {
  if (searchParams.has("sslrootcert")) return "verify-full";
  return ["true", "1"].includes(searchParams.get("ssl") ?? "") ? "verify-full" : "prefer";
}

/** No error repeats the text, since a URL that is wrong may have its password anywhere. */
function parse(text: string): URL {
  // psql takes a list of hosts, and tries each in turn. The library does not.
  if (/^postgres(ql)?:\/\/([^/?#]*@)?[^/?#@]*,[^@]*$/.test(text)) {
    throw badUrl("names several hosts", "Name one, which leads to whichever server is the primary");
  }
  const url = URL.parse(text);
  const example = "Write it as postgres://USER:PASSWORD@HOST:5432/DATABASE, " +
    "with any / ? # @ or % in the password percent-encoded";
  const isPostgres = url && /^postgres(ql)?:\/\//.test(url.href);
  if (!isPostgres || (url.pathname + url.search + url.hash).includes("@")) {
    throw badUrl("is not one of PostgreSQL", example);
  }
  return url;
}

function badUrl(fault: string, hint: string): Error {
  return refusal({ code: "bad_config", message: `The database's URL ${fault}`, hint });
}
