import {
  DIRECT_LANE,
  FIRST_JOB_NUMBER,
  ID_LENGTH,
  JOB,
  LANES_IN_A_TAKE,
  MOST_IN_A_JOB,
  STATE_LETTERS,
  TOKEN_LENGTH,
} from '@operant/core';
import { COUNTS_OF_A_TAKE, PAST_SCHEDULED, queuedHead } from '../../schema.ts';
import { BY_INDEX, NOW, position, ROW_TEXT, SEPARATOR_SQL } from './common.ts';

/**
 * `Storage.take`. It gives a row for each job, one with only `ids` for the references that it lists, and last one with
 * the times. With `lock_wait` it fails with `lock_not_available` at a row that another transaction holds for that long.
 * Without, it passes over such rows, which costs a lock on each of the others.
 */
export function createTake(schema: string): string {
  const pending = `${schema}.pending_index`;
  const id = `CASE WHEN octet_length(reference) > ${ID_LENGTH} THEN substr(reference, ${ID_LENGTH + 1}) ELSE reference END`;
  const dueMembers = (join: string, locking: string): string => `
    SELECT array_agg(place), array_agg(class), array_agg(reference) FILTER (WHERE NOT is_direct) INTO places, classes, listed FROM (
      SELECT member.ctid AS place, class, reference FROM ${pending} AS member ${join}
      WHERE lane = due_lane AND at <= up_to ORDER BY at, reference LIMIT share ${locking}
    ) AS first`;
  const counts = COUNTS_OF_A_TAKE.map((change) => `${change} * size`);
  return `
    CREATE FUNCTION ${schema}.take_due(
      lock_wait text, until_time bigint, most integer, skipped text[], timer_kinds text[], lease_ms bigint, take_id text, status text
    ) RETURNS TABLE (job text, due_at bigint, ids text, texts text, now bigint, next bigint, next_timer bigint) ${BY_INDEX} AS $$
    DECLARE
      present bigint := ${NOW};
      up_to bigint := least(present, until_time);
      earliest bigint;
      due_lanes text[] := '{}';
      due_since bigint[] := '{}';
      due_lane text COLLATE "C" := '${STATE_LETTERS.scheduled}';
      first_at bigint;
      is_direct boolean;
      share integer;
      places tid[];
      classes text[] COLLATE "C";
      listed text[];
      own_class text COLLATE "C";
      own_places tid[];
      job_number integer := ${FIRST_JOB_NUMBER};
      job_status text;
      present_text text := present;
      ignored text;
    BEGIN
      -- Steps through the index from one scheduled lane to the next.
      LOOP
        SELECT lane, at INTO due_lane, first_at FROM ${pending} WHERE lane > due_lane AND lane < '${PAST_SCHEDULED}' ORDER BY lane, at LIMIT 1;
        EXIT WHEN NOT FOUND;
        CONTINUE WHEN substr(due_lane, 2) = ANY(skipped);
        IF first_at > up_to OR most = 0 THEN
          earliest := least(earliest, first_at);
        ELSE
          due_lanes := due_lanes || due_lane;
          due_since := due_since || first_at;
        END IF;
      END LOOP;
      IF cardinality(due_lanes) > ${LANES_IN_A_TAKE} THEN
        due_lanes := ARRAY(SELECT lane FROM unnest(due_lanes, due_since) AS due (lane, at) ORDER BY at LIMIT ${LANES_IN_A_TAKE});
        earliest := up_to;
      END IF;

      IF cardinality(due_lanes) > 0 THEN
        share := ceil(most::float / cardinality(due_lanes));
        -- The commit need not wait for the disk. If a crash undoes it, the rows are due again and their jobs run nothing.
        ignored := set_config('synchronous_commit', 'off', true);
        IF lock_wait IS NOT NULL THEN
          -- Operators take in turn, so that none waits for the rows of another.
          ignored := pg_advisory_xact_lock(hashtext('${schema}.take'));
          ignored := set_config('lock_timeout', lock_wait, true);
        END IF;
      END IF;

      FOREACH due_lane IN ARRAY due_lanes LOOP
        is_direct := substr(due_lane, 2, 1) = '${DIRECT_LANE}';
        IF lock_wait IS NULL THEN
          ${dueMembers(`, LATERAL (SELECT FROM ${schema}.operation_rows WHERE id = ${id} FOR UPDATE SKIP LOCKED) AS unlocked`, 'FOR UPDATE OF member SKIP LOCKED')};
        ELSE
          ${dueMembers('', '')};
        END IF;
        IF cardinality(places) = share THEN
          earliest := least(earliest, up_to);
        ELSE
          earliest := least(earliest, (SELECT min(at) FROM ${pending} WHERE lane = due_lane AND at > up_to));
        END IF;
        CONTINUE WHEN places IS NULL;
        IF NOT is_direct THEN
          job := NULL;
          ids := array_to_string(listed, ${SEPARATOR_SQL});
          RETURN NEXT;
          CONTINUE;
        END IF;

        -- Each round takes the members of the first class that is left.
        WHILE places IS NOT NULL LOOP
          own_class := classes[1];
          IF own_class = ALL(classes) THEN
            own_places := places;
            places := NULL;
          ELSE
            SELECT array_agg(place) FILTER (WHERE class = own_class), array_agg(place) FILTER (WHERE class != own_class),
              array_agg(class) FILTER (WHERE class != own_class)
            INTO own_places, places, classes FROM unnest(places, classes) AS member (place, class);
          END IF;
          FOR start IN 1..cardinality(own_places) BY ${MOST_IN_A_JOB} LOOP
            job := take_id || job_number;
            job_number := job_number + 1;
            job_status := format(status, job);
            WITH removed AS (
              DELETE FROM ${pending} WHERE ctid = ANY(own_places[start:start + ${MOST_IN_A_JOB - 1}]) RETURNING at, ${id} AS id
            ), queued AS (
              UPDATE ${schema}.operation_rows SET head = ${queuedHead(position, 'job_status', 'present_text')}
              WHERE id = ANY(ARRAY(SELECT id FROM removed)) RETURNING id, ${ROW_TEXT} AS text
            ), taken AS (
              SELECT count(*) AS size, array_agg(id) AS members, string_agg(text, ${SEPARATOR_SQL}) AS joined,
                (SELECT min(at) FROM removed) AS at, split_part(own_class, chr(9), 1) AS queue
              FROM queued HAVING count(*) > 0
            ), recorded AS (
              INSERT INTO ${schema}.entry_rows
              SELECT '${JOB}', job || '/' || job, left(status, ${TOKEN_LENGTH}), at,
                json_build_object('id', job, 'origin', job, 'queue', queue, 'ids', members, 'deadline', present + lease_ms)
              FROM taken
            ), counted AS (
              INSERT INTO ${schema}.counters SELECT 0, ${counts.join(', ')}, 0, 0, queue, split_part(own_class, chr(9), 2) FROM taken
            )
            SELECT at, array_to_string(members, ${SEPARATOR_SQL}), joined INTO due_at, ids, texts FROM taken;
            IF FOUND THEN RETURN NEXT; END IF;
          END LOOP;
        END LOOP;
      END LOOP;

      RETURN QUERY SELECT NULL, NULL::bigint, NULL, NULL, present, earliest,
        min((SELECT min(at) FROM ${schema}.entry_rows WHERE kind = timer.kind)) FROM unnest(timer_kinds) AS timer (kind);
    END $$;`;
}
