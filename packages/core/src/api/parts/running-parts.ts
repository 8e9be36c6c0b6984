import { Lazy } from '../../base/async/lazy.ts';
import { Injector } from '../../definition/injection/injector.ts';
import type { ExecutionContext } from '../../execution/context.ts';
import type { RunHandle } from '../../execution/run-handle.ts';
import { Workflow } from '../../features/workflows/index.ts';
import { LocalWorkers } from '../../jobs/hand-over.ts';
import { refuseDuringImport } from '../../jobs/unfinished-import.ts';
import { HookingPermitSender } from '../../operator/permit-sender.ts';
import { CrashIsolation } from '../../worker/crash-isolation.ts';
import type { WorkerDependencies } from '../../worker/pool.ts';
import { Queues } from '../control/queues.ts';
import { ChildRequests } from '../running/child-requests.ts';
import { Claimer } from '../running/claimer.ts';
import { InlineRunner } from '../running/inline-runner.ts';
import type { AppParts } from './app-parts.ts';

/** The parts that an app has and a client does not: mainly those that run users' code. */
export interface RunningParts {
  readonly dependencies: WorkerDependencies;
  readonly inline: InlineRunner;
  readonly claimer: Claimer;
  readonly queues: Queues;
}

/** `appFor` gives `this.app`. */
export function buildRunningParts(parts: AppParts, appFor: ExecutionContext['appFor']): RunningParts {
  const { settings, lifetime, registry, events, connections, features, limiter } = parts;
  const localWorkers = new LocalWorkers();
  const workflowFor = (run: RunHandle): Workflow => new Workflow(run, () => new ChildRequests(parts, run));
  const { logger, middleware, thread, threads, lease: leaseMs } = settings;
  const loadedInjector = new Lazy(() => registry.discover().then(() => Injector.load(settings.container)));
  const dependencies: WorkerDependencies = {
    lifetime,
    logger,
    isolation: new CrashIsolation(),
    openTransport: () => connections.transport(),
    openContext: async (willBuild) => {
      const injector = await loadedInjector.get();
      for (const definition of registry.all.filter(willBuild)) injector.builderOf(definition);
      const store = await connections.store();
      await refuseDuringImport(store);
      return {
        store,
        features,
        limiter,
        localWorkers,
        events,
        registry,
        injector,
        middleware,
        logger,
        leaseMs,
        thread,
        threads,
        appFor,
        workflowFor,
      };
    },
  };
  limiter.sender = new HookingPermitSender(dependencies, { registry, limiter, localWorkers });
  const inline = new InlineRunner(dependencies.openContext, registry);
  const claimer = new Claimer({ connections, lifetime, registry, features, limiter, events, logger, leaseMs });
  lifetime.services
    .add(inline)
    .add(claimer)
    .add({ close: async () => threads?.close() });
  return { dependencies, inline, claimer, queues: new Queues({ connections, features, events }) };
}
