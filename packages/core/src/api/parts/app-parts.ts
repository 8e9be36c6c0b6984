import type { AppLifetime } from '../../base/async/app-lifetime.ts';
import type { Connections } from '../../commit/connections.ts';
import type { Events } from '../../commit/events.ts';
import type { Registry } from '../../definition/registry.ts';
import type { Sender } from '../../features/workflows/index.ts';
import type { Limiter } from '../../limits/limiter.ts';
import type { FeatureSet } from '../../ports/feature-set.ts';
import type { Watchers } from '../inspection/watchers.ts';
import type { Scheduler } from '../scheduling/scheduler.ts';
import type { Settings } from '../settings.ts';

/** What `app.ts` builds, and the classes in `api/public` delegate to. Nothing else is given the whole of it. */
export interface AppParts {
  readonly settings: Settings;
  readonly lifetime: AppLifetime;
  readonly registry: Registry;
  readonly events: Events;
  /** Behind `this.app` in a run, these have a fence. */
  readonly connections: Connections;
  readonly features: FeatureSet;
  readonly limiter: Limiter;
  readonly scheduler: Scheduler;
  readonly sender: Sender;
  readonly watchers: Watchers;
}
