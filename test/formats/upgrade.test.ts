/** The upgrade from format 1, when processes are killed, start together, or are still running the old version. */
import { setTimeout as sleep } from 'node:timers/promises';
import Sqlite from 'better-sqlite3';
import { describe, expect, it, onTestFinished } from 'vitest';
import { appOn, define } from '../support/apps.ts';
import { pgPool, redisClient } from '../support/clients.ts';
import { deployment } from '../support/processes.ts';
import { operationsOf } from './1/operations.mjs';
import { fixture, RESTORE } from './restore.ts';

const COPIES = 30_000;
const PREFIX = 'operant:{default}:';
const COLUMNS = `token, name, queue, priority, state, attempts, failures, crashes, created_at, should_run_at, finished_at, listed_at,
  policy, payload, errors`;

function openFile(store) {
  const file = new Sqlite(store.slice('sqlite:'.length));
  onTestFinished(() => void file.close());
  return file;
}

const idOf = (number) => `${number}`.padStart(22, '0');

/** `multiply` adds copies of the failed operation. `writes` are those with which a commit of version 0.1.0 can begin. */
const STORES = {
  redis: {
    async multiply(store) {
      const redis = redisClient(store);
      const fields = (await redis.hget(`${PREFIX}rows`, 'failed')).split('\t');
      // These are the position and the feature state.
      const row = fields.with(10, '').with(11, '').join('\t');
      await redis.hset(`${PREFIX}rows`, new Map(Array.from({ length: COPIES }, (_, n) => [idOf(n), row])));
    },
    writes(store) {
      const redis = redisClient(store);
      return [() => redis.hmget(`${PREFIX}rows`, 'new'), () => redis.zrem(`${PREFIX}order:schedule`, 'new')];
    },
    refusal: /WRONGTYPE/,
  },
  postgres: {
    multiply: (store) =>
      pgPool(store).query(`INSERT INTO operant.operations (id, position, ${COLUMNS})
        SELECT lpad(n::text, 22, '0'), lpad(n::text, 22, '0'), ${COLUMNS} FROM operant.operations, generate_series(0, ${COPIES - 1}) AS n WHERE id = 'failed'`),
    writes: (store) => sqlWrites('operant.').map((sql) => () => pgPool(store).query(sql)),
    refusal: /NEWER_FORMAT/,
  },
  sqlite: {
    multiply: (store) =>
      openFile(
        store,
      ).exec(`WITH RECURSIVE numbers(n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM numbers WHERE n < ${COPIES - 1})
        INSERT INTO operant_operations (id, position, ${COLUMNS})
        SELECT format('%022d', n), format('%022d', n), ${COLUMNS} FROM operant_operations, numbers WHERE id = 'failed'`),
    writes: (store) => sqlWrites('operant_').map((sql) => async () => openFile(store).exec(sql)),
    refusal: /NEWER_FORMAT|UPSERT a view/,
  },
};

function sqlWrites(prefix) {
  return [
    `INSERT INTO ${prefix}operations (id, token) VALUES ('new', 't') ON CONFLICT DO NOTHING`,
    `UPDATE ${prefix}operations SET state = 'finished' WHERE id = 'running' AND token = 't'`,
    `INSERT INTO ${prefix}entries (kind, key) VALUES ('schedule', 'new')`,
    `DELETE FROM ${prefix}entries WHERE kind = 'chore' AND key = 'gone'`,
    `SELECT id FROM ${prefix}operations WHERE id = 'missing'`,
  ];
}

it('checks that Redis has room for the upgrade, and its estimate is enough', async () => {
  const store = await RESTORE.redis();
  const redis = redisClient(store);
  await STORES.redis.multiply(store);
  const used = Number(/used_memory:(\d+)/.exec(await redis.info('memory'))[1]);
  await redis.config('SET', 'maxmemory', used + 2 ** 20);
  const { code, message } = await appOn({ store }, [])
    .migrate()
    .catch((error) => error);
  expect([code, await redis.hlen(`${PREFIX}rows`)]).toEqual([
    'LIMIT_EXCEEDED',
    expect.toSatisfy((rows) => rows > COPIES),
  ]);
  await redis.config('SET', 'maxmemory', used + (Number(/(\d+) MB more/.exec(message)[1]) + 1) * 2 ** 20);
  expect((await appOn({ store }, [define('new')]).dispatch('new')).state).toBe('scheduled');
});

describe.each(Object.entries(STORES))('the upgrade of a %s store', (kind, { multiply, writes, refusal }) => {
  const { counts } = JSON.parse(fixture(`${kind}.contents.json`));

  it('goes on after kills, with several processes at once, and copies each operation once', async () => {
    const store = await RESTORE[kind]();
    await multiply(store);
    const { spawn } = deployment({ store });
    for (const delay of [0, 60, 150]) {
      const migrating = spawn(['migrate']);
      await migrating.prints(/Upgrading the store from format 1: \d+ of about \d+/);
      await sleep(delay);
      migrating.signal('SIGKILL');
      expect((await migrating.exit).stdout).not.toContain('up to date');
    }
    const exits = await Promise.all([1, 2, 3].map(() => spawn(['migrate']).exit));
    expect(exits.map(({ exitCode }) => exitCode)).toEqual([0, 0, 0]);

    const app = appOn({ store, acceptDataLoss: true }, operationsOf(1));
    const expected = { ...counts, failed: counts.failed + COPIES };
    expect(await app.counts()).toEqual(expected);
    expect(app.logger.lines).toEqual([]);
    // With a filter on time, the rows themselves are counted.
    expect(await app.counts({ from: new Date(0) })).toEqual(expected);
    expect((await app.get(idOf(COPIES - 1))).errors).toEqual((await app.get('failed')).errors);
  });

  it('leaves the server refusing what a process of the old version would send', async () => {
    const store = await RESTORE[kind]();
    await appOn({ store }, []).migrate();
    for (const write of writes(store)) await expect(write()).rejects.toThrow(refusal);
  });
});

describe('the upgrade of a PostgreSQL store', () => {
  it("spares a namespace whose schema has the name that BullMQ's had", async () => {
    const store = await RESTORE.postgres();
    await pgPool(store).query('DROP SCHEMA IF EXISTS operant_bullmq CASCADE');
    const other = appOn({ store, namespace: 'bullmq' }, operationsOf(1));
    const counts = await other.counts();
    await appOn({ store }, []).migrate();
    expect(await other.counts()).toEqual(counts);
  });

  it("keeps the app's user's privileges, works under a publication, and spares a table that a view of the user's reads", async () => {
    const store = await RESTORE.postgres();
    const [pool, role] = [pgPool(store), new URL(store).pathname.slice(1)];
    await pool.query(`CREATE ROLE ${role} LOGIN PASSWORD 'pw'; GRANT USAGE ON SCHEMA operant TO ${role};
      GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA operant TO ${role};
      CREATE PUBLICATION everything FOR ALL TABLES; CREATE VIEW mine AS SELECT id FROM operant.operations`);
    const asUser = { store: Object.assign(new URL(store), { username: role, password: 'pw' }).href };
    await expect(appOn(asUser, []).counts()).rejects.toThrow(/needs an upgrade.*operant migrate as the owner/);
    const owner = appOn({ store }, []);
    await owner.migrate();
    expect(owner.logger.text()).toMatch(/format_1_operations is no longer kept up to date.*A view of yours/);

    const app = appOn(asUser, operationsOf(2));
    await Promise.all([app.operator().start(), app.worker().start()]);
    expect(await app.result('due')).toBeDefined();

    await pool.query('DROP VIEW mine');
    await appOn({ store }, []).migrate();
    const left =
      "SELECT tablename FROM pg_tables WHERE tablename = 'format_1_operations' OR schemaname = 'operant_bullmq'";
    expect((await pool.query(left)).rows).toEqual([]);
  });
});
