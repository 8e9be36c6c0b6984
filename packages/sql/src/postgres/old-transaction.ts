import { MINUTE, type OldTransaction, SECOND } from '@operant/core';
import { laneName } from '../schema.ts';
import { type Queryable, query } from './query.ts';

/** A transaction does harm once this many operations have finished since it began, or once it is this old. */
const MOST_FINISHED = 10_000;
const OLD_MS = 30 * MINUTE;
/** Under a backlog, any query sees that many finish. */
const BRIEF_MS = SECOND;

interface Holder {
  readonly kind: 'session' | 'prepared' | 'slot';
  readonly name: string;
  readonly application: string | null;
  /** Null for a slot, and for the session of a role whose details this user may not see. */
  readonly since: number | null;
  readonly now: number;
  readonly passed: number;
}

/**
 * Vacuum keeps every row version that the oldest snapshot can see. Each operation leaves dead rows at the front of the
 * index of due work, so every take reads through all that have passed since.
 */
export async function findOldTransaction(target: Queryable, schema: string): Promise<OldTransaction | undefined> {
  const [holder] = await query<Holder>(
    target,
    `WITH holders AS (
       SELECT 'session' AS kind, pid::text AS name, application_name AS application, xact_start AS began,
         greatest(age(backend_xmin), age(backend_xid)) AS age
       FROM pg_stat_activity
       WHERE datname = current_database() AND pid != pg_backend_pid() AND usename IS NOT NULL AND coalesce(query, '') !~* '^\\s*vacuum'
       UNION ALL SELECT 'prepared', gid, NULL, prepared, age(transaction) FROM pg_prepared_xacts WHERE database = current_database()
       UNION ALL SELECT 'slot', slot_name::text, NULL, NULL, age(xmin) FROM pg_replication_slots
     )
     SELECT kind, name, application, (extract(epoch FROM began) * 1000)::bigint AS since, (extract(epoch FROM now()) * 1000)::bigint AS now,
       coalesce((SELECT age(xmin) < holders.age FROM ${schema}.ended_index WHERE lane = ? ORDER BY at DESC OFFSET ${MOST_FINISHED} LIMIT 1), false)::integer AS passed
     FROM holders WHERE age IS NOT NULL ORDER BY age DESC, began LIMIT 1`,
    [laneName('finished', 'default')],
  );
  if (!holder) return undefined;
  const { since, now, passed } = holder;
  const openFor = since === null ? BRIEF_MS : now - since;
  return openFor >= (passed ? BRIEF_MS : OLD_MS) ? { ...describe(holder), since: since ?? undefined } : undefined;
}

function describe({ kind, name, application }: Holder): Omit<OldTransaction, 'since'> {
  if (kind === 'slot')
    return {
      title: `The replication slot ${name}`,
      remedy: 'Let its standby catch up or end its long query, or drop the slot.',
    };
  if (kind === 'prepared')
    return { title: `The prepared transaction ${name}`, remedy: 'End it with COMMIT PREPARED or ROLLBACK PREPARED.' };
  return {
    title: `The transaction of server process ${name}${application ? ` (${application})` : ''}`,
    remedy: `Let it end, or run SELECT pg_terminate_backend(${name}). idle_in_transaction_session_timeout ends forgotten ones.`,
  };
}
