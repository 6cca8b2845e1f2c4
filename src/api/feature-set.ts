import type { Peer } from "../registry/roster.js";
import { errorText } from "../util/errors.js";
import type { Command } from "./command.js";
import type { CliHost, Editors, Feature, FeatureEnv, FeatureParts, HostEvent, PeerNotes, Sessions } from "./feature.js";
import type { Tool } from "./tool.js";
import { ToolHooks } from "./tool-hooks.js";

/** The features that run in one host. Hosts call this, and never a feature itself. */
export class FeatureSet implements FeatureEnv {
  readonly parts: FeatureParts[] = [];
  readonly hooks: ToolHooks = new ToolHooks(this.parts, (what, work) => this.guard(what, work));

  constructor(
    readonly directory: string,
    readonly options: FeatureEnv["options"],
    readonly report: FeatureEnv["report"],
    readonly sessions?: Sessions,
    readonly editors: Editors | undefined = sessions,
    readonly cli?: CliHost,
  ) {}

  /** A feature that fails to start is reported and left out. */
  async start(features: readonly Feature[]): Promise<void> {
    for (const { toolset, start } of features) {
      if (!start || (toolset && !this.options.toolsets.includes(toolset))) continue;
      await this.guard("a feature cannot start", async () => this.parts.push(await start(this)));
    }
  }

  get tools(): Tool[] {
    return this.parts.flatMap(({ tools }) => tools ?? []);
  }

  get commands(): Command[] {
    return this.parts.flatMap(({ commands }) => commands ?? []);
  }

  async guard(what: string, work: () => unknown): Promise<void> {
    try {
      await work();
    } catch (error) {
      this.report(`${what}: ${errorText(error)}`);
    }
  }

  /** Returns the work that features have started because of the event. */
  emit(event: HostEvent): Promise<void>[] {
    return this.parts.flatMap((part) => part.onEvent?.(event) ?? []);
  }

  listBackground(sessionId: string): string[] {
    return this.parts.flatMap((part) => part.listBackground?.(sessionId) ?? []);
  }

  async endBackground(sessionId: string): Promise<string[]> {
    return (await Promise.all(this.parts.map((part) => part.endBackground?.(sessionId) ?? []))).flat();
  }

  async describePeers(peers: Promise<Peer[]>, project: string): Promise<PeerNotes> {
    const [listed, ...notes] = await Promise.all([
      peers,
      ...this.parts.map((part) => part.describePeers?.(peers, project)),
    ]);
    return new Map(listed.map(({ id }) => [id, notes.flatMap((some) => some?.get(id) ?? [])]));
  }

  async close(): Promise<void> {
    await Promise.all(this.parts.map((part) => this.guard("a feature cannot close", () => part.close?.())));
  }
}
