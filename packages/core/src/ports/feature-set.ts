import { invariant, uniq } from 'es-toolkit';
import { OperantError, show } from '../base/errors.ts';
import type { Ending } from '../model/endings.ts';
import { hasStateOfFeature } from '../model/groups.ts';
import type { Row } from '../model/row.ts';
import type { Draft } from '../model/transitions.ts';
import type {
  Activation,
  ClassSettings,
  DoctorOptions,
  EntryTransfer,
  FeatureRules,
  FeatureService,
  Insertion,
  TimerHandler,
} from './feature.ts';
import type { EntryWrite, Finding, NewEntry, Transaction } from './store.ts';
import type { StoreAccess } from './store-access.ts';

type With<T, Member extends keyof T> = T & Required<Pick<T, Member>>;

/** The loops below are on the path of every operation, so each has only the features that implement its member. */
function having<T, Member extends keyof T>(all: readonly T[], member: Member): With<T, Member>[] {
  return all.filter((one): one is With<T, Member> => one[member] !== undefined);
}

/** All features share one set of names for timers, and one for tasks. A second use of a name would silently disable the first. */
function byName<Handler>(handlers: [name: string, Handler][]): Map<string, Handler> {
  const names = handlers.map(([name]) => name);
  const repeated = names.find((name, index) => names.indexOf(name) < index);
  invariant(repeated === undefined, `Two features handle ${show(repeated)}. Give one of them another name.`);
  return new Map(handlers);
}

/** All features as one. Each method calls the member of that name in `ports/feature.ts`, on one feature after another. */
export class FeatureSet {
  readonly classOptions: readonly string[];
  readonly callOptions: readonly string[];
  readonly keptOnReplace: readonly string[];
  readonly timers: ReadonlyMap<string, TimerHandler>;
  readonly followUps: ReadonlyMap<string, (tasks: never[]) => Promise<unknown>>;
  readonly exported: ReadonlyMap<string, EntryTransfer>;
  readonly #preparing: With<FeatureRules, 'prepare'>[];
  readonly #creating: With<FeatureRules, 'onCreate'>[];
  readonly #refusing: With<FeatureRules, 'refuseStart'>[];
  readonly #deriving: With<FeatureRules, 'derivedWrites'>[];
  readonly #measuring: With<FeatureService, 'afterAttempt'>[];
  readonly #listening: With<FeatureService, 'afterCommit'>[];

  /** With no services it has only the pure rules, which need no app. */
  constructor(
    private readonly rules: readonly FeatureRules[],
    private readonly services: readonly FeatureService[] = [],
  ) {
    this.classOptions = uniq(rules.flatMap(({ classOptions = [] }) => classOptions));
    this.callOptions = uniq(rules.flatMap(({ callOptions = [] }) => callOptions));
    this.keptOnReplace = rules.flatMap(({ keptOnReplace = [] }) => keptOnReplace);
    this.timers = byName(services.flatMap(({ timers = {} }) => Object.entries(timers)));
    this.followUps = byName(services.flatMap(({ followUps = {} }) => Object.entries(followUps)));
    this.exported = byName(rules.flatMap(({ exported = {} }) => Object.entries(exported)));
    this.#preparing = having(rules, 'prepare');
    this.#creating = having(rules, 'onCreate');
    this.#refusing = having(rules, 'refuseStart');
    this.#deriving = having(rules, 'derivedWrites');
    this.#measuring = having(services, 'afterAttempt');
    this.#listening = having(services, 'afterCommit');
  }

  define(settings: ClassSettings, options: object): ClassSettings {
    return this.rules.reduce((sofar, feature) => feature.define?.(sofar, options) ?? sofar, settings);
  }

  prepare(draft: Draft, options: object, settings: ClassSettings, payload: unknown): Draft {
    let prepared = draft;
    for (const feature of this.#preparing) prepared = feature.prepare(prepared, options, settings, payload);
    return prepared;
  }

  onCreate(row: Row): Row {
    let created = row;
    for (const feature of this.#creating) created = feature.onCreate(created);
    return created;
  }

  /** The first refusal stands. */
  refuseStart(row: Row, now: number): Ending | undefined {
    for (const feature of this.#refusing) {
      const refusal = feature.refuseStart(row, now);
      if (refusal) return refusal;
    }
    return undefined;
  }

  withDerivedWrites(transaction: Transaction): Transaction {
    let derived: EntryWrite[] | undefined;
    for (const write of transaction) {
      if (write.kind !== undefined || !(hasStateOfFeature(write.before) || hasStateOfFeature(write.after))) continue;
      derived ??= [];
      for (const feature of this.#deriving) derived.push(...feature.derivedWrites(write));
    }
    return derived?.length ? [...transaction, ...derived] : transaction;
  }

  async entriesOf(access: StoreAccess, row: Row): Promise<NewEntry[]> {
    return (await Promise.all(having(this.rules, 'entriesOf').map((feature) => feature.entriesOf(access, row)))).flat();
  }

  /** The first feature in the list is the outermost. */
  insert(insertion: Insertion, store: (insertion: Insertion) => Promise<Row[]>): Promise<Row[]> {
    if (!insertion.drafts.some(({ features }) => features)) return store(insertion);
    const surrounded = having(this.services, 'insert').reduceRight<typeof store>(
      (next, feature) => (inner) => feature.insert(inner, next),
      store,
    );
    return surrounded(insertion);
  }

  async applyClasses(rows?: readonly Row[]): Promise<void> {
    for (const feature of this.services) await feature.applyClasses?.(rows);
  }

  afterAttempt(claimed: Row, ending: Ending, runMs: number): void {
    for (const feature of this.#measuring) feature.afterAttempt(claimed, ending, runMs);
  }

  afterCommit(transaction: Transaction): void {
    for (const feature of this.#listening) feature.afterCommit(transaction);
  }

  async beforeActivation(row: Row, activation: Activation = {}): Promise<EntryWrite[] | OperantError> {
    const writes: EntryWrite[] = [];
    for (const feature of having(this.services, 'beforeActivation')) {
      const own = await feature.beforeActivation(row, activation);
      if (own instanceof OperantError) return own;
      writes.push(...own);
    }
    return writes;
  }

  async beforeDelete(rows: readonly Row[], by: 'pruning' | 'user'): Promise<readonly Row[]> {
    let deletable = rows;
    for (const feature of having(this.services, 'beforeDelete')) deletable = await feature.beforeDelete(deletable, by);
    return deletable;
  }

  async onOperatorStart(hasTimers: boolean): Promise<void> {
    for (const feature of this.services) await feature.onOperatorStart?.(hasTimers);
  }

  async onClockSetBack(now: number): Promise<void> {
    for (const feature of this.services) await feature.onClockSetBack?.(now);
  }

  async idle(): Promise<void> {
    await Promise.all(this.services.map((feature) => feature.idle?.()));
  }

  async flush(): Promise<void> {
    await Promise.all(this.services.map((feature) => feature.flush?.()));
  }

  async diagnose(options: DoctorOptions): Promise<Finding[]> {
    const findings: Finding[] = [];
    for (const feature of having(this.services, 'diagnose')) findings.push(...(await feature.diagnose(options)));
    return findings;
  }
}
