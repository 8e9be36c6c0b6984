import { type Finding, finding } from '@operant/core';
import { type Queryable, query } from './query.ts';

export async function diagnosePostgres(
  target: Queryable,
  label: string,
  role: 'store' | 'transport',
): Promise<Finding[]> {
  const [settings] = await query<
    Record<'version' | 'fsync' | 'commit' | 'vacuum' | 'standby', string> & { replicas: number }
  >(
    target,
    `SELECT current_setting('server_version') AS version, current_setting('fsync') AS fsync,
       current_setting('synchronous_commit') AS commit, current_setting('autovacuum') AS vacuum,
       pg_is_in_recovery()::text AS standby, (SELECT count(*) FROM pg_stat_replication) AS replicas`,
  );
  const common = [
    finding(`${role} connection`, `Connected to ${label}, and authenticated.`),
    finding(`${role} version`, `PostgreSQL ${settings?.version}.`),
  ];
  if (role === 'transport' || !settings) return common;
  const { fsync, commit, vacuum, standby, replicas } = settings;
  return [
    ...common,
    finding(
      'persistence',
      `fsync is ${fsync}, and synchronous_commit is ${commit}.`,
      (fsync === 'off' || commit === 'off') &&
        'Turn both on, or a crash of the server loses operations that it accepted.',
    ),
    finding(
      'vacuum',
      `autovacuum is ${vacuum}.`,
      vacuum === 'off' && 'Turn it on: every operation leaves dead rows behind.',
    ),
    standby === 'true'
      ? finding('replicas', 'This server is a standby, and takes no writes.', 'Name the primary.', 'problem')
      : finding(
          'replicas',
          `${replicas} connected.`,
          replicas === 0 && 'Add a standby if operations must outlive this machine.',
        ),
  ];
}
