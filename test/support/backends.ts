import { randomUUID } from 'node:crypto';
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { scratchFolder } from '@operant/servers';
import { inject, onTestFinished } from 'vitest';

export function folder() {
  const path = scratchFolder();
  onTestFinished(() => rmSync(path, { recursive: true, force: true }));
  return path;
}

/** A server of this test's own. */
export async function owned(starting) {
  const server = await starting;
  onTestFinished(() => server.remove());
  return server;
}

export const freshNamespace = () => `t_${randomUUID().slice(0, 8)}`;

const backend = (name, addresses) => ({ name, fresh: () => ({ ...addresses(), namespace: freshNamespace() }) });

export const REDIS = backend('Redis', () => ({ store: inject('redis'), acceptDataLoss: true }));
export const POSTGRES = backend('PostgreSQL', () => ({ store: inject('postgres') }));
export const POSTGRES_REDIS = backend('PostgreSQL with Redis', () => ({
  store: inject('postgres'),
  transport: inject('redis'),
}));
export const SQLITE = backend('SQLite', () => ({ store: `sqlite:${join(folder(), 'test.db')}` }));

/** Each store, and each transport, once. */
export const BACKENDS = [REDIS, POSTGRES, SQLITE];
