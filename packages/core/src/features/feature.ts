import type { Logger } from '../base/logger.ts';
import type { Connections } from '../commit/connections.ts';
import type { Events } from '../commit/events.ts';
import type { UserTransaction } from '../commit/user-transaction.ts';
import type { Registry } from '../definition/registry.ts';
import type { Row } from '../model/row.ts';
import type { Draft } from '../model/transitions.ts';
import type { FeatureRules, FeatureService } from '../ports/feature.ts';
import type { FeatureSet } from '../ports/feature-set.ts';
import type { Write } from '../ports/store.ts';

/**
 * A feature is one object: the pure rules of `ports/feature.ts`, and optionally a service for what needs the store.
 * It takes effect by being listed in `app.ts`.
 */
export interface Feature extends FeatureRules {
  /** Called once for each app or client, before it has connected. */
  createService?(context: FeatureContext): FeatureService;
}

/** What a feature's service is given to work with. */
export interface FeatureContext {
  readonly connections: Connections;
  readonly registry: Registry;
  readonly events: Events;
  readonly logger: Logger;
  /** The pure rules of all features, for a feature that makes operations itself. */
  readonly rules: FeatureSet;
  /**
   * Stores a new operation as `dispatch` does, in one commit with further writes. Resolves to the stored row, which is the
   * holder's if its key is held, or to undefined after a lost race.
   */
  storeWith(
    connections: Connections,
    draft: Draft,
    writes: readonly Write[],
    tx: UserTransaction | undefined,
  ): Promise<Row | undefined>;
  readonly leaseMs: number;
  /** The test kit has a clock of its own and no workers, and may run under fake timers. */
  readonly isTestKit: boolean;
}
