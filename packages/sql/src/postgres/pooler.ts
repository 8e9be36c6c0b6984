import pg from 'pg';

const ROUNDS = 5;

/**
 * Whether a pooler lends the server's connections out for one transaction at a time. A LISTEN would then stay on whichever
 * connection it ran on, where other clients inherit it and no UNLISTEN can be sure to reach it.
 *
 * A pooler makes up the process id that it gives at the start. One that pools by session keeps one server process for `client`,
 * and gives that to no other, which a second connection puts to the test.
 */
export async function isPooledByTransaction(client: pg.Client, config: pg.ClientConfig): Promise<boolean> {
  const pidOf = async (own: pg.Client): Promise<number> =>
    Number((await own.query('SELECT pg_backend_pid() AS pid')).rows[0].pid);
  const pid = await pidOf(client);
  if (pid === Reflect.get(client, 'processID')) return false;
  const other = new pg.Client(config).on('error', () => {});
  try {
    await other.connect();
    for (let round = 0; round < ROUNDS; round++) {
      await other.query('BEGIN');
      const isShared = (await pidOf(other)) === pid || (await pidOf(client)) !== pid;
      await other.query('ROLLBACK');
      if (isShared) return true;
    }
    return false;
  } finally {
    void other.end().catch(() => {});
  }
}
