import type { AppLifetime } from '../base/async/app-lifetime.ts';
import type { Logger } from '../base/logger.ts';
import type { Events } from '../commit/events.ts';
import type { Fence } from '../commit/fence.ts';
import type { StoreGateway } from '../commit/gateway.ts';
import type { Definition } from '../definition/definition.ts';
import type { Injector } from '../definition/injection/injector.ts';
import type { Registry } from '../definition/registry.ts';
import type { LocalWorkers } from '../jobs/hand-over.ts';
import type { Limiter } from '../limits/limiter.ts';
import type { FeatureSet } from '../ports/feature-set.ts';
import type { Transport } from '../ports/transport.ts';
import type { ThreadSettings } from './leases/heartbeat-thread.ts';
import type { Middleware } from './middleware.ts';
import type { RunHandle, RunWorkflow } from './run-handle.ts';
import type { ThreadPool } from './thread-protocol.ts';

/** What it takes to change an operation's state, and to tell the features and the listeners. */
export interface CommitContext {
  readonly store: StoreGateway;
  readonly features: FeatureSet;
  readonly limiter: Limiter;
  readonly events: Events;
  readonly registry: Registry;
}

/** What it also takes to call users' code, in an Operator or in a worker. Its registry is complete: any globs have been searched. */
export interface ExecutionContext extends CommitContext {
  readonly localWorkers: LocalWorkers;
  readonly injector: Injector;
  readonly middleware: readonly Middleware[];
  readonly logger: Logger;
  readonly leaseMs: number;
  readonly thread: ThreadSettings | undefined;
  /** Undefined within a thread, and in the test kit, where every class runs in place. */
  readonly threads: ThreadPool | undefined;
  /** Gives `this.app`. A hook has no fence. */
  appFor(fence: Fence | undefined, isCanceled: () => boolean): unknown;
  /** Called when a run first needs its workflow, which most never do. */
  workflowFor(run: RunHandle): RunWorkflow;
}

/** What an Operator or a worker is made with. It connects only when it is started. */
export interface ServiceDependencies {
  readonly lifetime: AppLifetime;
  readonly logger: Logger;
  /** Before it connects, it checks that the constructors of the classes that `willBuild` picks can be injected. */
  openContext(willBuild: (definition: Definition) => boolean): Promise<ExecutionContext>;
  openTransport(): Promise<Transport>;
}
