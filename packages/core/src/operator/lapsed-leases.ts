import { performance } from '../base/async/node-timers.ts';
import { sleep } from '../base/async/waiting.ts';
import type { StoreGateway } from '../commit/gateway.ts';
import { CLAIM_PREFIX } from '../execution/external-claims.ts';
import type { LeaseData } from '../jobs/processes.ts';
import { LEASE, learnFromWorkers } from '../jobs/processes.ts';
import { end } from '../model/end.ts';
import { CRASHED } from '../model/endings.ts';
import type { Row } from '../model/row.ts';
import type { Entry } from '../ports/store.ts';
import { deleteEntry, updateRow } from '../ports/writes.ts';
import type { OperatorContext } from './context.ts';

/** Longer than a live process needs to reconnect and renew. */
const LEAST_GRACE_MS = 1500;
const CHECKS_IN_A_GRACE = 10;
const NO_LEASE = 'none';

interface LapsedLease {
  readonly id: string;
  /** Undefined for claims whose lease has no entry. */
  readonly entry: Entry | undefined;
  /** The token of each operation that it has claimed, by id. */
  readonly claims: Map<string, string>;
}

/** Takes back the operations of processes that died. Resolves to how many. */
export async function recoverLapsedLeases(
  { store, events, registry, logger, leaseMs }: OperatorContext,
  signal?: AbortSignal,
): Promise<number> {
  const leases = await findLapsedLeases(store);
  const withClaims = leases.filter((lease) => lease.claims.size > 0);
  const grace = Math.max(leaseMs / 2, LEAST_GRACE_MS);
  const dead = await outlastGrace(store, withClaims, grace, signal);

  learnFromWorkers(
    registry,
    dead.map(({ entry }) => entry?.data as LeaseData | undefined),
  );
  const takeBack = async (row: Row): Promise<boolean> => {
    const recovered = end(row, CRASHED, store.clock.now(), registry.mayHaveOnFailure(row.policy));
    if (!(await store.commit([updateRow(row, recovered)]))) return false;
    events.ended(recovered, CRASHED);
    return true;
  };
  const tokens = new Map(dead.flatMap(({ claims }) => [...claims]));
  const outcomes = await store.mapRows(
    [...tokens.keys()],
    (row) => !!row && row.token === tokens.get(row.id) && takeBack(row),
  );
  const recovered = outcomes.filter(Boolean).length;
  if (recovered > 0) {
    logger.warn({ recovered }, `Took back ${recovered} operations from processes that crashed or lost contact.`);
  }
  // A process that was only silent writes its lease again with its next beat.
  const obsolete = [...dead, ...leases.filter((lease) => lease.claims.size === 0)];
  await Promise.all(obsolete.map(({ entry }) => entry && store.commit([deleteEntry(entry, entry)])));
  return recovered;
}

async function findLapsedLeases(store: StoreGateway): Promise<LapsedLease[]> {
  const claims = await store.driver.claims();
  const entries = new Map((await store.all(LEASE)).map((entry) => [entry.key, entry]));
  const now = store.clock.now();
  const lapsed = [...new Set([...claims.keys(), ...entries.keys()])].filter(
    (id) => !id.startsWith(CLAIM_PREFIX) && (entries.get(id)?.at ?? 0) <= now,
  );
  return Promise.all(
    lapsed.map(async (id) => {
      const held = await store.mapRows(claims.get(id) ?? [], (row) =>
        row?.lease === id ? [[row.id, row.token] as const] : [],
      );
      return { id, entry: entries.get(id), claims: new Map(held.flat()) };
    }),
  );
}

/**
 * After an outage of the store every lease looks lapsed, although its process may be alive. So this gives only the leases
 * that stay unchanged through a grace in which the store answers every call. An error or a slow answer gives none.
 */
async function outlastGrace(
  store: StoreGateway,
  leases: LapsedLease[],
  grace: number,
  signal?: AbortSignal,
): Promise<LapsedLease[]> {
  let silent = leases;
  for (let checks = 0; checks < CHECKS_IN_A_GRACE && silent.length > 0; checks++) {
    const since = performance.now();
    await sleep(grace / CHECKS_IN_A_GRACE, signal);
    if (signal?.aborted) return [];
    // This write tests that the store takes writes. While it only answers reads, a live process cannot renew either.
    await store.commit([deleteEntry({ kind: LEASE, key: NO_LEASE }, 'any')]);
    const entries = await store.driver.entries(
      LEASE,
      silent.map((lease) => lease.id),
    );
    if (performance.now() - since > grace / 2) return [];
    silent = silent.filter((lease, index) => entries[index]?.token === lease.entry?.token);
  }
  return silent;
}
