import { groupBy, isNotNil, pick, union } from 'es-toolkit';
import { KeyedMutex } from '../../base/async/keyed-mutex.ts';
import { NOW } from '../../base/time/when.ts';
import { describeThrown } from '../../base/values/thrown.ts';
import type { StoreGateway } from '../../commit/gateway.ts';
import type { Definition } from '../../definition/definition.ts';
import { prepareDraft } from '../../definition/draft.ts';
import { inputOf, joinDefaults, parseInTime } from '../../definition/payload.ts';
import { end } from '../../model/end.ts';
import { lacksLimit } from '../../model/groups.ts';
import { putBack } from '../../model/moves.ts';
import { revise } from '../../model/next-row.ts';
import { internPolicy, type Policy } from '../../model/policy.ts';
import { hasEnded, type Row, referenceTo } from '../../model/row.ts';
import { idInTerm, provisionalAfterClass, provisionalOf, subjectInTerm } from '../../model/terms.ts';
import { asNeverQueued, touch, withDeadline } from '../../model/transitions.ts';
import { updateRow } from '../../ports/writes.ts';
import type { FeatureContext } from '../feature.ts';
import { type KeyedDraft, takeKeyLate, withoutKey } from '../keys/index.ts';
import { withClassOptions } from './declarations.ts';

const ROWS_AT_ONCE = 200;

/** A row, and what the class makes of its payload. `draft` is undefined if the class refuses that, with `error`. */
interface Redraft {
  readonly row: Row;
  readonly policy: Policy;
  readonly draft?: KeyedDraft;
  readonly error?: unknown;
}

/** An Operator's part: applies the rules of its classes to operations that were stored without them. */
export class Adoption {
  readonly #mutex = new KeyedMutex();

  constructor(private readonly context: FeatureContext) {}

  /** The provisional operations of every class that is known here. */
  async adoptAll(): Promise<void> {
    const store = await this.context.connections.store();
    for (let name = ''; ; ) {
      const [term] = (await store.driver.terms([provisionalAfterClass(name)])).flat();
      if (term === undefined) return;
      name = subjectInTerm(term);
      if (this.context.registry.find(name)) await this.#adoptProvisional(store, name);
    }
  }

  /** For due rows that are provisional, or lack a limit. They end up scheduled again, and come with a later page. */
  async adoptDue(rows: readonly Row[]): Promise<void> {
    const store = await this.context.connections.store();
    for (const [name, own] of Object.entries(groupBy(rows, ({ policy }) => policy.name))) {
      const last = own
        .filter(({ features }) => features?.provisional)
        .map(referenceTo)
        .sort()
        .at(-1);
      if (last !== undefined) await this.#adoptProvisional(store, name, last);
      const older = own.filter(({ features }) => !features?.provisional).map(({ id }) => id);
      await this.#adopt(store, older, (row, { policy }) => lacksLimit(row, policy));
    }
  }

  /** Oldest first, up to the reference `last`. So no operation gets its turn, or its key, before one that was stored earlier. */
  #adoptProvisional(store: StoreGateway, name: string, last?: string): Promise<void> {
    return this.#mutex.runExclusive(name, async () => {
      for (let after: string | undefined; ; ) {
        const [terms = []] = await store.driver.terms([provisionalOf(name, ROWS_AT_ONCE, after)]);
        await this.#adopt(store, terms.map(idInTerm), ({ features }) => !!features?.provisional);
        after = terms[ROWS_AT_ONCE - 1];
        if (after === undefined || (last !== undefined && after >= `n\t${name}\t${last}`)) return;
      }
    });
  }

  /** Rows are written together, so that none is seen before an earlier one. One that takes a key is written by itself. */
  async #adopt(
    store: StoreGateway,
    ids: readonly string[],
    isWanted: (row: Row, definition: Definition) => boolean,
  ): Promise<void> {
    const { registry, rules, events } = this.context;
    for (let done = 0; done < ids.length; ) {
      const rows = await store.read(ids.slice(done, done + ROWS_AT_ONCE), store.detailToRun());
      const redrafts = await Promise.all(
        rows.filter(isNotNil).flatMap((row) => {
          const definition = registry.classFor(row.policy);
          return definition && row.state !== 'running' && isWanted(row, definition)
            ? this.#redraft(row, definition)
            : [];
        }),
      );
      const now = store.clock.now();
      const changes = redrafts.map((redraft) => ({ ...redraft, next: adopted(redraft, now) }));
      const takesKeys = changes.some(({ draft }) => draft?.keyRequest);
      let hasWon =
        takesKeys || changes.length === 0 || (await store.commit(changes.map(({ row, next }) => updateRow(row, next))));
      for (const { row, next, draft } of takesKeys ? changes : []) {
        const written = await takeKeyLate(store, row, next, draft?.keyRequest, rules.keptOnReplace);
        if (written?.features?.duplicateOf) events.entered(written);
        hasWon = !!written;
        if (!hasWon) break;
      }
      if (hasWon) done += rows.length;
    }
  }

  async #redraft(row: Row, definition: Definition): Promise<Redraft> {
    const { rules, leaseMs } = this.context;
    const { features } = row;
    const policy = features?.provisional ? withClassOptions(row.policy, definition.policy, features) : row.policy;
    // An operation that an older class has stored was accepted as work of its own, and keeps being that.
    const takesKey = !!features?.provisional && features.key === undefined && !hasEnded(row.state);
    const options = pick(policy, ['queue', 'priority']);
    const prepare = async (): Promise<KeyedDraft> =>
      prepareDraft(rules, takesKey ? definition : withoutKey(definition), NOW, inputOf(definition, row), options);
    return parseInTime(leaseMs, definition, prepare()).then(
      (draft) => ({ row, policy, draft }),
      (error: unknown) => ({ row, policy, error }),
    );
  }
}

/** The class only adds: a limit, a key or a tag that the producer gave stays, unless the class has its own. */
function adopted({ row, policy, draft, error }: Redraft, now: number): Row {
  const { provisional, ...stored } = row.features ?? {};
  // It cannot be sorted into a group, and must not run outside one. That costs a try, as parsing it in a worker would.
  if (!draft && !provisional)
    return end(row, { kind: 'threw', error: describeThrown(error) }, now, policy.hasOnFailure);
  const next = row.state === 'queued' ? asNeverQueued(putBack(row, row.shouldRunAt)) : touch(row);
  if (!draft) return revise(next, { policy, features: stored });
  const { defaults, expires, ...ofClass } = draft.features ?? {};
  const { limit, shared, batch, keep } = draft.policy;
  const features = { ...stored, ...ofClass, ...(provisional && { defaults: joinDefaults(stored.defaults, defaults) }) };
  const takesDeadline = provisional && expires && !stored.expires && row.attempts === 0;
  return revise(next, {
    policy: internPolicy({
      ...policy,
      ...(limit && { limit, shared }),
      ...(batch && { batch }),
      ...(draft.keyRequest && { keep }),
    }),
    tags: provisional ? union(draft.tags, row.tags) : row.tags,
    features: takesDeadline ? withDeadline({ ...features, expires }, row.shouldRunAt) : features,
  });
}
