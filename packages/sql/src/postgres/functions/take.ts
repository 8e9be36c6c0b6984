import {
  FIRST_JOB_NUMBER,
  ID_LENGTH,
  JOB,
  LANES_IN_A_TAKE,
  MOST_IN_A_JOB,
  STATE_LETTERS,
  TOKEN_LENGTH,
} from '@operant/core';
import { countsOfATake, PAST_TAKEN, queuedHead } from '../../schema.ts';
import { BY_INDEX, NOW, position, ROW_TEXT, SEPARATOR_SQL } from './common.ts';

/**
 * `Storage.take`. It gives a row for each job, or one with no `job` for the row that it has claimed, and last one with
 * the times. With `lock_wait` it fails with `lock_not_available` at a row that another transaction holds for that long.
 * Without, it passes over such rows, which costs a lock on each of the others.
 */
export function createTake(schema: string): string {
  const pending = `${schema}.pending_index`;
  const id = `CASE WHEN octet_length(reference) > ${ID_LENGTH} THEN substr(reference, ${ID_LENGTH + 1}) ELSE reference END`;
  const dueMembers = (join: string, locking: string): string => `
    SELECT array_agg(place), array_agg(class) INTO places, classes FROM (
      SELECT member.ctid AS place, class FROM ${pending} AS member ${join}
      WHERE lane = due_lane AND at <= up_to ORDER BY at, reference LIMIT share ${locking}
    ) AS first`;
  const counts = countsOfATake('queued').map((change) => `${change} * size`);
  return `
    CREATE FUNCTION ${schema}.take_due(
      lock_wait text, until_time bigint, most integer, skipped text[], wanted text[], timer_kinds text[], lease_ms bigint,
      take_id text, status text, claimed_head text, policies text[], set_key text
    ) RETURNS TABLE (job text, due_at bigint, ids text, texts text, now bigint, next bigint, timers text) ${BY_INDEX} AS $$
    DECLARE
      present bigint := ${NOW};
      up_to bigint := least(present, until_time);
      earliest bigint;
      due_lanes text[] := '{}';
      due_since bigint[] := '{}';
      due_lane text COLLATE "C" := '${STATE_LETTERS.scheduled}';
      first_at bigint;
      second_at bigint;
      share integer;
      places tid[];
      classes text[] COLLATE "C";
      own_class text COLLATE "C";
      own_place tid;
      own_places tid[];
      job_number integer := ${FIRST_JOB_NUMBER};
      job_status text;
      present_text text := present;
      ignored text;
    BEGIN
      -- Steps through the index from one scheduled lane to the next.
      LOOP
        SELECT lane, at INTO due_lane, first_at FROM ${pending} WHERE lane > due_lane AND lane < '${PAST_TAKEN}' ORDER BY lane, at LIMIT 1;
        EXIT WHEN NOT FOUND;
        CONTINUE WHEN substr(due_lane, 2) = ANY(skipped) OR substr(due_lane, 2) != ALL(wanted);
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

      IF claimed_head IS NOT NULL AND lock_wait IS NOT NULL AND cardinality(due_lanes) = 1 THEN
        SELECT at INTO second_at FROM ${pending} WHERE lane = due_lanes[1] ORDER BY at, reference OFFSET 1 LIMIT 1;
        IF second_at IS NULL OR second_at > up_to THEN
          ignored := set_config('lock_timeout', lock_wait, true);
          SELECT ctid, class, ${id} INTO own_place, own_class, ids FROM ${pending}
          WHERE lane = due_lanes[1] AND at = due_since[1] LIMIT 1 FOR UPDATE SKIP LOCKED;
          UPDATE ${schema}.operation_rows SET head = format(claimed_head, present, present)
          WHERE id = ids COLLATE "C" AND head IS NULL AND substr(body, ${TOKEN_LENGTH + 2}) ^@ ANY(policies) RETURNING ${ROW_TEXT} INTO texts;
          IF FOUND THEN
            DELETE FROM ${pending} WHERE ctid = own_place;
            INSERT INTO ${schema}.claims VALUES (set_key, ids);
            INSERT INTO ${schema}.counters
            VALUES (0, ${countsOfATake('running').join(', ')}, 0, 0, split_part(own_class, chr(9), 1), split_part(own_class, chr(9), 2));
            RETURN NEXT;
            earliest := least(earliest, second_at);
            due_lanes := '{}';
          END IF;
        END IF;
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

            job := NULL;
      ids := NULL;
      texts := NULL;
      now := present;
      next := earliest;
      IF cardinality(timer_kinds) > 0 THEN
        timers := array_to_json(ARRAY(SELECT (SELECT min(at) FROM ${schema}.entry_rows WHERE kind = timer.kind) FROM unnest(timer_kinds) AS timer (kind)));
      END IF;
      RETURN NEXT;
END $$;`;
}
