import * as z from "zod";
import { type JsonObject, ThrottledError } from "../../../index.js";
import { type Call, type Connection, refusedWith, send, unlessMissing } from "./http.js";
import {
  type App,
  type Certificate,
  type Ip,
  listOf,
  type Machine,
  type Page,
  pageOf,
  type Volume,
  wire,
} from "./wire.js";

const LEASE_SECONDS = 60;
/** Under the 30 s after which a request is given up. */
const WAIT_SECONDS = 20;
const MOST_PAGES = 200;
/** How long one list may take, with its pauses for Fly's rate limit. */
const LIST_MS = 30_000;

const machines = z.lazy(() => listOf(wire.machine));
const volumes = z.lazy(() => listOf(wire.volume));
const ips = z.lazy(() => pageOf("ips", wire.ip));
const certificates = z.lazy(() => pageOf("certificates", wire.certificate));
const secrets = z.lazy(() => pageOf("secrets", wire.secret));

/** The body of a request that creates or updates a machine. */
export interface MachineBody {
  name: string;
  region: string;
  config: JsonObject;
  skip_launch?: boolean | undefined;
  current_version?: string;
  min_secrets_version?: number | undefined;
}

/** Fly's Machines API, for one app. Deleting what is already gone succeeds. */
export class FlyClient {
  constructor(
    private readonly connection: Connection,
    private readonly app: string,
  ) {}

  /** Undefined only if Fly answers 404. */
  getApp(): Promise<App | undefined> {
    return unlessMissing(this.get([], wire.app));
  }

  /** False if the name turns out to be taken by an app that the token can read. */
  async createApp(org: string, network: string | undefined): Promise<boolean> {
    try {
      await send(this.connection, { method: "POST", path: [], body: { app_name: this.app, org_slug: org, network } });
      return true;
    } catch (error) {
      if (refusedWith(error, 409, 422) && (await this.getApp().catch(() => false))) return false;
      throw error;
    }
  }

  deleteApp(): Promise<void> {
    return this.remove([], { query: { force: "true" } });
  }

  listMachines(): Promise<Machine[]> {
    return this.get(["machines"], machines);
  }

  getMachine(id: string): Promise<Machine> {
    return this.get(["machines", id], wire.machine);
  }

  createMachine(body: MachineBody): Promise<Machine> {
    return send(this.connection, this.call("POST", ["machines"], { body }), wire.machine);
  }

  updateMachine(id: string, nonce: string, body: MachineBody): Promise<Machine> {
    return send(this.connection, this.call("POST", ["machines", id], { body, nonce }), wire.machine);
  }

  destroyMachine(id: string, nonce: string): Promise<void> {
    return this.remove(["machines", id], { nonce, query: { force: "true" } });
  }

  /** Returns the lease's nonce. */
  async lease(id: string): Promise<string> {
    const body = { ttl: LEASE_SECONDS, description: "levelset" };
    return (await send(this.connection, this.call("POST", ["machines", id, "lease"], { body }), wire.lease)).data.nonce;
  }

  release(id: string, nonce: string): Promise<void> {
    return this.remove(["machines", id, "lease"], { nonce });
  }

  /** Waits a short while, and says whether the machine got to this state. */
  async reaches(id: string, state: "started" | "destroyed", instanceId?: string): Promise<boolean> {
    const query = { state, instance_id: instanceId, timeout: String(WAIT_SECONDS) };
    try {
      await send(this.connection, this.call("GET", ["machines", id, "wait"], { query }));
      return true;
    } catch (error) {
      if (refusedWith(error, 408)) return false;
      if (refusedWith(error, 404) && state === "destroyed") return true;
      throw error;
    }
  }

  listVolumes(): Promise<Volume[]> {
    return this.get(["volumes"], volumes);
  }

  createVolume(name: string, region: string, sizeGb: number): Promise<Volume> {
    const body = { name, region, size_gb: sizeGb };
    return send(this.connection, this.call("POST", ["volumes"], { body }), wire.volume);
  }

  /** Says whether the machine must restart to see the new size. */
  async extendVolume(id: string, sizeGb: number): Promise<boolean> {
    const call = this.call("PUT", ["volumes", id, "extend"], { body: { size_gb: sizeGb } });
    return (await send(this.connection, call, wire.extended)).needs_restart === true;
  }

  deleteVolume(id: string): Promise<void> {
    return this.remove(["volumes", id]);
  }

  /** The addresses that take traffic. Those that machines send from cannot be declared, and are left out. */
  async listIps(): Promise<Ip[]> {
    return (await this.list("ip_assignments", ips)).filter(({ egress }) => !egress);
  }

  assignIp(type: string, network: string | undefined): Promise<Ip> {
    return send(this.connection, this.call("POST", ["ip_assignments"], { body: { type, network } }), wire.ip);
  }

  releaseIp(address: string): Promise<void> {
    return this.remove(["ip_assignments", address]);
  }

  async listCertificates(): Promise<Certificate[]> {
    const listed = await this.list("certificates", certificates, { limit: "500" });
    return [...new Map(listed.map((certificate) => [certificate.hostname, certificate])).values()];
  }

  addCertificate(hostname: string): Promise<void> {
    return send(this.connection, this.call("POST", ["certificates", "acme"], { body: { hostname } }));
  }

  deleteCertificate(hostname: string): Promise<void> {
    return this.remove(["certificates", hostname]);
  }

  /** The names only. */
  async listSecrets(): Promise<string[]> {
    return (await this.list("secrets", secrets)).map(({ name }) => name);
  }

  /** Returns the version of the app's secrets that includes it. */
  async setSecret(name: string, value: string): Promise<number | undefined> {
    const call = this.call("POST", ["secrets", name], { body: { value }, confidential: true });
    return (await send(this.connection, call, wire.secretSet)).version ?? undefined;
  }

  deleteSecret(name: string): Promise<void> {
    return this.remove(["secrets", name]);
  }

  /** Every page of a list. A later page that is throttled is asked for again, since a new pass would start over. */
  private async list<T>(name: string, schema: z.ZodType<Page<T>>, query: Call["query"] = {}): Promise<T[]> {
    const { io } = this.connection;
    const deadline = io.now() + LIST_MS;
    const read = (cursor: string | undefined): Promise<Page<T>> =>
      this.get([name], schema, { ...query, cursor }).catch(async (error: unknown) => {
        if (!cursor || !(error instanceof ThrottledError) || io.now() + error.seconds * 1000 > deadline) throw error;
        await io.sleep(error.seconds);
        return read(cursor);
      });

    const items: T[] = [];
    const cursors = new Set<string | undefined>();
    let cursor: string | undefined;
    while (!cursors.has(cursor) && cursors.size < MOST_PAGES) {
      cursors.add(cursor);
      const { items: more, next, total = 0 } = await read(cursor);
      items.push(...more);
      if (next === undefined && items.length >= total) return items;
      if (next === undefined) throw new Error(`Fly listed ${items.length} of the ${total} ${name} of ${this.app}`);
      cursor = next;
    }
    throw new Error(`Fly's list of the ${name} of ${this.app} does not end`);
  }

  private call(method: Call["method"], path: string[], rest: Partial<Call> = {}): Call {
    return { ...rest, method, path: [this.app, ...path] };
  }

  private get<T>(path: string[], schema: z.ZodType<T>, query: Call["query"] = {}): Promise<T> {
    return send(this.connection, this.call("GET", path, { query }), schema);
  }

  private remove(path: string[], rest?: Partial<Call>): Promise<void> {
    return unlessMissing(send(this.connection, this.call("DELETE", path, rest)));
  }
}
