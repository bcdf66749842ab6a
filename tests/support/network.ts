// Several hosts on one machine. Each is a network namespace with a veth link to one bridge, which
// has a namespace of its own: the machine's own network is neither changed nor reachable. So a test
// talks to a host through commands that it runs on one. Files and process ids are shared.

/** Making a namespace needs Linux, root and iproute2. Tests give this as their `ignore`. */
export const NO_NETWORK_NAMESPACES = !new Deno.Command("bash", {
  args: ["-c", `ip netns add "$0" && ip netns delete "$0"`, uniqueName()],
}).outputSync().success;

export interface Host {
  address: string;
  /** `argv`, changed to run on this host. The process id is that of the program itself. */
  wrap(argv: string[]): string[];
  /** As `new Deno.Command`, on this host. The caller ends what it spawns. */
  command(program: string, options?: Deno.CommandOptions): Deno.Command;
  /** Drops the host's packets without a word to either side. Its loopback goes on working. */
  cut(): Promise<void>;
  heal(): Promise<void>;
}

export interface Network extends AsyncDisposable {
  addHost(): Promise<Host>;
}

export async function createNetwork(): Promise<Network> {
  const bridge = uniqueName();
  const namespaces = [bridge];
  await ip(`netns add ${bridge}`);
  await ip(`-n ${bridge} link add br0 up type bridge`);
  return {
    async addHost() {
      const number = namespaces.length;
      const namespace = `${bridge}-${number}`;
      const port = `port${number}`;
      const address = `10.77.0.${number}`;
      namespaces.push(namespace);
      await ip(`netns add ${namespace}`);
      await ip(
        `-n ${bridge} link add ${port} up master br0 type veth peer eth0 netns ${namespace}`,
      );
      await ip(`-n ${namespace} address add ${address}/24 dev eth0`);
      await ip(`-n ${namespace} link set eth0 up`);
      await ip(`-n ${namespace} link set lo up`);
      const enter = [`--net=/run/netns/${namespace}`, "--"];
      return {
        address,
        wrap: (argv) => ["nsenter", ...enter, ...argv],
        command: (program, { args = [], ...options } = {}) =>
          new Deno.Command("nsenter", { ...options, args: [...enter, program, ...args] }),
        cut: () => ip(`-n ${bridge} link set ${port} nomaster`),
        heal: () => ip(`-n ${bridge} link set ${port} master br0`),
      };
    },
    async [Symbol.asyncDispose]() {
      await Promise.all(namespaces.map((namespace) => ip(`netns delete ${namespace}`)));
    },
  };
}

function uniqueName(): string {
  return `ray-test-${crypto.randomUUID().slice(0, 8)}`;
}

async function ip(line: string): Promise<void> {
  const { success, stderr } = await new Deno.Command("ip", { args: line.split(" ") }).output();
  if (!success) throw new Error(`ip ${line}: ${new TextDecoder().decode(stderr)}`);
}
