import { type ChildProcessWithoutNullStreams, execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { after, before, type TestContext } from "node:test";
import WebSocket from "ws";
import { Client, type Listener, type Options, type World } from "../src/index.js";
import { packageFolder, repository } from "./repository.js";

const secret = "a secret that only these tests know of";
const env = { ...process.env, AMBIT_TOKEN_SECRET: secret, AMBIT_CLUSTER_SECRET: `${secret}, too` };
// Some tests take the global timers away.
const realSetTimeout = setTimeout;

export const harbour = join(repository, "internal/test/testworld/files");

/** The programs that `npm run servers` builds. */
export type Program = "ambit" | "rink";

export function start(program: Program, ...args: string[]): ChildProcessWithoutNullStreams {
  const child = spawn(join(packageFolder, "build/bin", program), args, { env });
  child.stderr.pipe(process.stderr);
  return child;
}

export function ambit(...args: string[]): string {
  return execFileSync(join(packageFolder, "build/bin/ambit"), args, { env, encoding: "utf8" }).trim();
}

export interface Server {
  url: string;
  admin: string;
  stop(signal?: NodeJS.Signals): Promise<void>;
}

export async function startDev(program: Program, ...args: string[]): Promise<Server> {
  const child = start(program, "dev", "--listen", "127.0.0.1:0", "--admin", "127.0.0.1:0", ...args);
  const exited = once(child, "exit");
  const stop = async (signal?: NodeJS.Signals) => {
    child.kill(signal);
    await exited;
  };
  for await (const line of createInterface(child.stdout)) {
    const [, url, admin] = /^ready url=(\S+) admin=(\S+)/.exec(line) ?? [];
    if (url && admin) return { url, admin, stop };
  }
  throw new Error(`${program} dev ended before it was ready`);
}

/** Waits for a condition, and gives its value. */
export async function until<T>(condition: () => T): Promise<NonNullable<T>> {
  for (const deadline = Date.now() + 20_000; Date.now() < deadline; ) {
    const value = condition();
    if (value) return value;
    await new Promise((resolve) => realSetTimeout(resolve, 5));
  }
  throw new Error(`it never came true that ${condition}`);
}

/** A network that a test can break. */
export class Network {
  dials = 0;
  private down = false;
  private latest: WebSocket | undefined;

  readonly WebSocket = ((network: Network) =>
    class extends WebSocket {
      constructor(url: string) {
        network.dials++;
        if (network.down) throw new Error("the network is down");
        super(url);
        network.latest = this;
      }
    })(this);

  cut(): void {
    this.down = true;
    this.latest?.terminate();
  }

  /** Keeps what the gateway sends from the client, until the result is called. */
  stall(): () => void {
    const socket = this.latest;
    socket?.pause();
    return () => socket?.resume();
  }

  /** Fails the client's side and leaves the gateway's open, until the result is called. */
  sever(): () => void {
    const socket = this.latest;
    socket?.pause();
    socket?.emit("close", 1006, Buffer.of());
    return () => socket?.terminate();
  }

  mend(): void {
    this.down = false;
  }
}

/** A client, and a line for each callback that it has fired, but for the lighthouses that are always in view. */
export type Witness<W extends World> = Client<W> & { readonly heard: string[] };

/** Runs a development cluster around the tests of a file. */
export function useCluster<W extends World>(program: Program, ...args: string[]) {
  const server = {} as Server;
  let users = 0;
  before(async () => void Object.assign(server, await startDev(program, ...args)));
  after(() => server.stop());

  async function join(t: TestContext, options: Options = {}): Promise<Witness<W>> {
    const user = options.token || options.fetchToken ? undefined : `user${++users}`;
    const client = Object.assign(new Client<W>(server.url, { user, ...options }), { heard: [] as string[] });
    t.after(() => client.close());
    client.listen(witness(client.heard) as Listener<W>);
    await client.connect();
    return client;
  }

  /** Kills the cluster, and starts another at the same address. */
  async function crash(): Promise<void> {
    await server.stop("SIGKILL");
    Object.assign(server, await startDev(program, ...args, "--listen", new URL(server.url).host));
  }
  return { server, join, crash };
}

function witness(heard: string[]): Listener {
  return {
    add: ({ id, type }) => type === "Lighthouse" || heard.push(`add ${id}`),
    level: ({ id, level }) => heard.push(`level ${id} ${level}`),
    move: ({ id, at }, { teleport }) => heard.push(`${teleport ? "teleport" : "move"} ${id} ${at}`),
    change: ({ id, type }, field, value) =>
      type === "Lighthouse" || heard.push(`change ${id} ${field} ${JSON.stringify(value)}`),
    call: ({ id, method }) => heard.push(`call ${id} ${method}`),
    joined: (user) => heard.push(`joined ${user}`),
    left: (user) => heard.push(`left ${user}`),
    remove: ({ id }, destroyed) => heard.push(`${destroyed ? "destroy" : "remove"} ${id}`),
    refused: ({ code }) => heard.push(`refused ${code}`),
    disconnected: ({ reason, retrying }) => heard.push(`disconnected ${reason}${retrying ? "" : " for good"}`),
    resumed: () => heard.push("resumed"),
  };
}
