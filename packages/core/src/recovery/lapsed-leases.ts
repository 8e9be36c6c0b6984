import { CLAIM_PREFIX } from '../claims/entries.ts';
import { LEASE } from '../leases/lease.ts';
import type { Host } from '../running/context.ts';
import type { Row } from '../state/row.ts';
import { end } from '../state/transitions.ts';
import type { StoreClient } from '../store/client.ts';
import type { Entry } from '../store/contract.ts';
import { deleteEntry, updateRow } from '../store/writes.ts';
import { sleep } from '../time/waiting.ts';

/** Longer than a live process needs to reconnect and renew. */
const LEAST_GRACE_MS = 1500;
const LOOKS_IN_A_GRACE = 10;
const NO_LEASE = 'none';
const CRASHED = { kind: 'crashed' } as const;

interface Suspect {
  readonly id: string;
  /** Undefined for claims whose lease has no entry. */
  readonly entry: Entry | undefined;
  /** The token of each operation that it has claimed, by id. */
  readonly claims: Map<string, string>;
}

/** Takes back the operations of processes that died. Resolves to how many. */
export async function recoverLapsedLeases(host: Host, signal?: AbortSignal): Promise<number> {
  const { client, runtime } = host;
  const suspects = await findSuspects(client);
  const claimants = suspects.filter((suspect) => suspect.claims.size > 0);
  const grace = Math.max(runtime.settings.lease / 2, LEAST_GRACE_MS);
  const dead = await outlastGrace(client, claimants, grace, signal);

  const takeBack = async (row: Row): Promise<boolean> => {
    const recovered = end(row, CRASHED, client.clock.now());
    if (!(await client.commit([updateRow(row, recovered)]))) return false;
    runtime.events.ended(recovered, CRASHED);
    return true;
  };
  const tokens = new Map(dead.flatMap(({ claims }) => [...claims]));
  let recovered = 0;
  for await (const { rows } of client.readInParts([...tokens.keys()])) {
    const unchanged = rows.filter((row): row is Row => !!row && row.token === tokens.get(row.id));
    recovered += (await Promise.all(unchanged.map(takeBack))).filter(Boolean).length;
  }
  if (recovered > 0) {
    runtime.logger.warn(
      { recovered },
      `Took back ${recovered} operations from processes that crashed or lost contact.`,
    );
  }
  // A process that was only silent writes its lease again with its next beat.
  const spent = [...dead, ...suspects.filter((suspect) => suspect.claims.size === 0)];
  await Promise.all(spent.map(({ entry }) => entry && client.commit([deleteEntry(entry, entry)])));
  return recovered;
}

async function findSuspects(client: StoreClient): Promise<Suspect[]> {
  const claims = await client.store.claims();
  const entries = new Map((await client.all(LEASE)).map((entry) => [entry.key, entry]));
  const now = client.clock.now();
  const lapsed = [...new Set([...claims.keys(), ...entries.keys()])].filter(
    (id) => !id.startsWith(CLAIM_PREFIX) && (entries.get(id)?.at ?? 0) <= now,
  );
  return Promise.all(
    lapsed.map(async (id) => {
      const held = await client.project(claims.get(id) ?? [], (row) =>
        row?.lease === id ? [[row.id, row.token] as const] : [],
      );
      return { id, entry: entries.get(id), claims: new Map(held.flat()) };
    }),
  );
}

/**
 * Silence is not death: after a store outage every lease looks lapsed. Gives those that stay unchanged
 * through a grace of unbroken contact with the store. An error or a slow answer breaks the contact.
 */
async function outlastGrace(
  client: StoreClient,
  suspects: Suspect[],
  grace: number,
  signal?: AbortSignal,
): Promise<Suspect[]> {
  let silent = suspects;
  for (let looks = 0; looks < LOOKS_IN_A_GRACE && silent.length > 0; looks++) {
    const since = performance.now();
    await sleep(grace / LOOKS_IN_A_GRACE, signal);
    if (signal?.aborted) return [];
    // Contact includes writing: a store that only answers reads keeps a live process from renewing too.
    await client.commit([deleteEntry({ kind: LEASE, key: NO_LEASE }, 'any')]);
    const entries = await client.store.entries(
      LEASE,
      silent.map((suspect) => suspect.id),
    );
    if (performance.now() - since > grace / 2) return [];
    silent = silent.filter((suspect, index) => entries[index]?.token === suspect.entry?.token);
  }
  return silent;
}
