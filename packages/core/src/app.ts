/** Lists the features, and builds the parts that an app and a client both have. It loads no Operator or worker code. */

import { Watchers } from './api/inspection/watchers.ts';
import type { AppParts } from './api/parts/app-parts.ts';
import { Scheduler } from './api/scheduling/scheduler.ts';
import type { Settings } from './api/settings.ts';
import { AppLifetime } from './base/async/app-lifetime.ts';
import { Connections } from './commit/connections.ts';
import { Events } from './commit/events.ts';
import { StoreGateway } from './commit/gateway.ts';
import { Registry } from './definition/registry.ts';
import { backupHeartbeatOf } from './execution/leases/backup-heartbeat.ts';
import type { BackupHeartbeat, HeartbeatThreadData } from './execution/leases/pulse.ts';
import { contracts } from './features/contracts/index.ts';
import { dependencies } from './features/dependencies/index.ts';
import type { Feature, FeatureContext } from './features/feature.ts';
import { keys } from './features/keys/index.ts';
import { recurring } from './features/recurring/index.ts';
import { selections } from './features/selections/index.ts';
import { stats } from './features/stats/index.ts';
import { versions } from './features/versions/index.ts';
import { windows } from './features/windows/index.ts';
import { Sender, workflows } from './features/workflows/index.ts';
import { Limiter } from './limits/limiter.ts';
import { FeatureSet } from './ports/feature-set.ts';
import type { Store } from './ports/store.ts';

/** A feature comes after those that it builds on. */
const FEATURES: readonly Feature[] = [
  versions,
  windows,
  dependencies,
  keys,
  recurring,
  workflows,
  contracts,
  stats,
  selections,
];

/** The features' pure rules, for where there is no app: in `@operation`, and in the heartbeat thread. */
export const FEATURE_RULES: FeatureSet = new FeatureSet(FEATURES);

export function buildParts(settings: Settings): AppParts {
  const { logger, clock } = settings;
  const lifetime = new AppLifetime();
  const registry = new Registry(settings.operations, settings.discover);
  const events = new Events(logger);
  const openStore = async (): Promise<StoreGateway> =>
    new StoreGateway(await settings.openStore(), features, clock, () => (events.needHistory ? 'whole' : 'bare'));
  const connections = new Connections(lifetime, openStore, settings.openTransport);

  const context: FeatureContext = {
    connections,
    registry,
    events,
    logger,
    rules: FEATURE_RULES,
    storeWith: (...given) => scheduler.storeWith(...given),
    leaseMs: settings.lease,
    isTestKit: clock !== undefined,
  };
  const services = FEATURES.flatMap((feature) => feature.createService?.(context) ?? []);
  for (const service of services) lifetime.services.add(service);
  const features = new FeatureSet(FEATURES, services);

  const limiter = new Limiter({ connections, registry, events, leaseMs: settings.lease, isTestKit: context.isTestKit });
  lifetime.services.add(limiter);
  const scheduler = new Scheduler(settings, features, events);
  return {
    settings,
    lifetime,
    registry,
    events,
    connections,
    features,
    limiter,
    scheduler,
    sender: new Sender(context),
    watchers: new Watchers(connections, events, logger),
  };
}

/** What the heartbeat thread does while the main thread is blocked. The thread opens the store for itself. */
export function createBackupHeartbeat(data: HeartbeatThreadData, openStore: () => Promise<Store>): BackupHeartbeat {
  return backupHeartbeatOf(data, async () => new StoreGateway(await openStore(), FEATURE_RULES));
}
