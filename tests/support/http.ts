import { until } from "./until.ts";

/** A client of a daemon, whose address may change when it restarts. */
export function httpClient(urlOf, defaultHeaders = {}) {
  const send = (path, { headers, ...init } = {}) =>
    fetch(urlOf() + path, { ...init, headers: { ...defaultHeaders, ...headers } });

  async function call(method, path, body, headers) {
    const isRaw = body === undefined || typeof body === "string" || body instanceof FormData ||
      body instanceof Uint8Array || body instanceof ReadableStream;
    const response = await send(path, {
      method,
      headers,
      body: isRaw ? body : JSON.stringify(body),
    });
    const text = await response.text();
    const isJson = response.headers.get("content-type")?.startsWith("application/json");
    return {
      status: response.status,
      headers: response.headers,
      body: isJson ? JSON.parse(text) : text,
    };
  }

  const api = {
    send,
    call,
    get: (path, headers) => call("GET", path, undefined, headers),
    post: (path, body, headers) => call("POST", path, body, headers),
    frames: async (path, headers) => framesOf(await send(path, { headers })),

    async start(workflowId, fields = {}) {
      const { status, body } = await api.post("/runs", { workflow_id: workflowId, ...fields });
      if (status !== 201) throw new Error(`Cannot start ${workflowId}: ${body.error}`);
      return api.run(body.run_id);
    },

    run(id) {
      const path = `/runs/${id}`;
      const run = {
        id,
        path,
        read: async () => (await api.get(path)).body,
        asks: async () => (await api.get(`${path}/pending-asks`)).body,
        cancel: () => api.post(`${path}/cancel`),
        async nextAsk() {
          const ask = await until(async () => (await run.asks())[0]);
          const askPath = `${path}/asks/${ask.ask_id}`;
          return { ...ask, path: askPath, answer: (response) => api.post(askPath, { response }) };
        },
        /** Every event, once the run has ended. */
        async events(type) {
          const frames = await Array.fromAsync(await api.frames(`${path}/output`));
          return frames.map(({ data }) => data).filter((event) => !type || event.type === type);
        },
        /** The run's `count`th event of that type, as soon as there is one. */
        async event(type, count = 1) {
          for await (const { data } of await api.frames(`${path}/output`)) {
            if (data.type === type && --count === 0) return data;
          }
          throw new Error(`The run ended before its ${type}: ${JSON.stringify(await run.read())}`);
        },
        ended: () => run.events().then(run.read),
      };
      return run;
    },
  };
  return api;
}

export async function* framesOf(response) {
  // An ended run that has nothing more to send answers with no body.
  if (response.status === 204) return;
  let rest = "";
  for await (const text of response.body.pipeThrough(new TextDecoderStream())) {
    rest += text;
    // Going over a long frame again at each of its pieces would take quadratic time.
    if (!text.includes("\n")) continue;
    const blocks = rest.split("\n\n");
    rest = blocks.pop();
    for (const block of blocks.filter((block) => !block.startsWith(":"))) {
      const fields = Object.fromEntries(block.split("\n").map((line) => line.split(/: (.*)/s, 2)));
      yield { ...fields, data: JSON.parse(fields.data) };
    }
  }
}
