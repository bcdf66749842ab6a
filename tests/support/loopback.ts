/** A server on a free port of this machine, whose address is its `url`. */
export function serveOnLoopback(answer: (request: Request) => Response | Promise<Response>) {
  const server = Deno.serve({ hostname: "127.0.0.1", port: 0, onListen() {} }, answer);
  return Object.assign(server, { url: `http://127.0.0.1:${server.addr.port}` });
}

/** Stands in for a chat that notifications go to. `posts` fills with their JSON. */
export function startChat() {
  const posts: unknown[] = [];
  const server = serveOnLoopback(async (request) => {
    posts.push(await request.json());
    return new Response();
  });
  return Object.assign(server, { posts });
}
