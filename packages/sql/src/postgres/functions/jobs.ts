import { BY_INDEX, listsAs, NOW, rowTexts, SEPARATOR_SQL } from './common.ts';

/** Begins the notice that a queue was sent to. Other notices on the channel are times. */
export const SENT_TO = 'queue:';

/**
 * The transport's table, and the functions that send and take jobs. A transport may lose jobs, so the table is unlogged:
 * it writes no WAL, and a crash of the server empties it.
 */
export function createJobs(schema: string): string {
  const jobs = `${schema}.jobs`;
  const given = listsAs('given', { id: 'ids', queue: 'queues', rank: 'ranks', job: 'texts' });
  return `
    CREATE UNLOGGED TABLE ${jobs} (
      sequence bigint NOT NULL, hidden_until bigint NOT NULL, rank integer NOT NULL,
      id text COLLATE "C" NOT NULL PRIMARY KEY, queue text COLLATE "C" NOT NULL, job text NOT NULL
    ) WITH (fillfactor = 70);
    CREATE INDEX ranked ON ${jobs} (queue, rank, sequence);

    -- A job's sequence is the microsecond at which it was sent, and its place in the call.
    CREATE FUNCTION ${schema}.send_jobs(ids text, queues text, ranks text, texts text, delay bigint) RETURNS void ${BY_INDEX} AS $$
    DECLARE
      present bigint := ${NOW};
      sent_at bigint := extract(epoch FROM clock_timestamp()) * 1000000;
    BEGIN
      INSERT INTO ${jobs}
      SELECT sent_at + row_number() OVER (), CASE WHEN delay > 0 THEN present + delay ELSE 0 END, rank::integer, id, queue, job FROM ${given}
      ON CONFLICT DO NOTHING;
      IF delay = 0 THEN PERFORM pg_notify('${schema}', '${SENT_TO}' || queue) FROM string_to_table(queues, ${SEPARATOR_SQL}) AS queue; END IF;
    END $$;

    -- Gives a job's rows too if they are few, and if with_rows says that this database is also the store.
    CREATE FUNCTION ${schema}.take_jobs(wanted text, most integer, lease_ms bigint, acknowledged text, with_rows boolean)
    RETURNS TABLE (job text, texts text) ${BY_INDEX} AS $$
    DECLARE
      present bigint := ${NOW};
    BEGIN
      IF acknowledged != '' THEN DELETE FROM ${jobs} WHERE id = ANY(string_to_array(acknowledged, ${SEPARATOR_SQL})); END IF;
      RETURN QUERY
      WITH taken AS (
        UPDATE ${jobs} AS stored SET hidden_until = present + lease_ms WHERE ctid = ANY(ARRAY(
          SELECT ctid FROM ${jobs} WHERE queue = wanted AND hidden_until <= present ORDER BY rank, sequence LIMIT most FOR UPDATE SKIP LOCKED
        )) RETURNING rank, sequence, stored.job
      )
      SELECT taken.job, CASE WHEN with_rows AND octet_length(taken.job) < 1000
        THEN ${rowTexts(schema, "json_array_elements_text(taken.job::json -> 'ids')")} END
      FROM taken ORDER BY rank, sequence;
    END $$;`;
}
