import pg from 'pg';
import { expect, it } from 'vitest';
import { PostgresServer } from '../../packages/sql/src/postgres/connection.ts';
import { POSTGRES } from '../support/backends.ts';
import { pgPool } from '../support/clients.ts';

it('survives the loss of a connection that is checked out of a pool', async () => {
  const { store } = POSTGRES.fresh();
  const pool = new pg.Pool(new PostgresServer(store, 'operant').config);
  const client = await pool.connect();
  const ended = new Promise((resolve) => client.once('end', resolve));
  const { rows } = await client.query('SELECT pg_backend_pid() AS pid');
  await pgPool(store).query('SELECT pg_terminate_backend($1)', [rows[0].pid]);
  await ended;
  await expect(client.query('SELECT 1')).rejects.toThrow('not queryable');
  client.release(true);
  await pool.end();
});
