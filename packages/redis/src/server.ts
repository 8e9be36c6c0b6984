import { type Finding, finding, hasCode, type Logger, OperantError } from '@operant/core';
import { Cluster } from 'ioredis';
import { type Connection, script } from './connection.ts';

/** Through a script, so that a Cluster answers from the node that has the namespace. */
const INFO = script(`return redis.call('INFO')`);

type Info = Partial<Record<string, string>>;

/** Empty where the server hides its settings. */
async function readInfo(connection: Connection, prefix: string): Promise<Info> {
  try {
    const text = await connection.run<string>(INFO, prefix);
    return Object.fromEntries([...text.matchAll(/^(\w+):(.*?)\r?$/gm)].map(([, name, value]) => [name, value]));
  } catch (error) {
    if (
      hasCode(error, 'ACCESS_DENIED') ||
      (hasCode(error, 'UNAVAILABLE') && /unknown|not allowed/i.test(error.message))
    )
      return {};
    throw error;
  }
}

/** No key that holds operations expires, so only an `allkeys` policy can evict them. */
function canEvict({ maxmemory_policy: policy }: Info): boolean {
  return policy?.startsWith('allkeys') ?? false;
}

/** `ZADD LT` and `ZRANGE BYSCORE` came with 6.2. */
function isTooOld({ redis_version: version }: Info): boolean {
  return version !== undefined && version.localeCompare('6.2', 'en', { numeric: true }) < 0;
}

/** What to do about a server that would lose accepted work in a crash. */
export type IfVolatile = 'refuse' | 'warn' | 'accept';

export async function freeMemory(connection: Connection, prefix: string): Promise<number | undefined> {
  const { maxmemory: most, used_memory: used } = await readInfo(connection, prefix);
  return Number(most) > 0 ? Number(most) - Number(used) : undefined;
}

/** Refuses a server on which the store would lose operations or fail. */
export async function checkServer(
  connection: Connection,
  prefix: string,
  ifVolatile: IfVolatile,
  logger: Logger,
): Promise<void> {
  const info = await readInfo(connection, prefix);
  if (isTooOld(info)) {
    throw new OperantError(
      'UNSUPPORTED',
      `${connection.label} has version ${info.redis_version}, but Operant needs 6.2 or newer.`,
    );
  }
  if (canEvict(info)) {
    const message = `${connection.label} has maxmemory-policy ${info.maxmemory_policy}, which lets it evict stored operations. Set maxmemory-policy to noeviction.`;
    throw new OperantError('UNSAFE_STORE', message);
  }
  if (ifVolatile === 'accept' || info.aof_enabled !== '0' || info.connected_slaves !== '0') return;
  const message = `${connection.label} has neither an append-only file nor a replica, so a crash loses work that it has accepted. Set appendonly yes, or give the app acceptDataLoss: true.`;
  if (ifVolatile === 'refuse') throw new OperantError('UNSAFE_STORE', message);
  logger.warn({}, `${message} With NODE_ENV=production it is refused.`);
}

/** A transport may lose its data, so its server has fewer requirements than a store's. */
export async function diagnoseRedis(
  connection: Connection,
  prefix: string,
  role: 'store' | 'transport',
): Promise<Finding[]> {
  const info = await readInfo(connection, prefix);
  const connected = finding(`${role} connection`, `Connected to ${connection.label}, and authenticated.`);
  if (!info.redis_version) {
    const fix = 'Ask its provider for maxmemory-policy noeviction and for persistence, or grant this user +info.';
    return [connected, finding(`${role} settings`, 'The server hides its settings.', fix)];
  }
  const common = [
    connected,
    finding(`${role} version`, `Redis ${info.redis_version}.`, isTooOld(info) && 'Upgrade to 6.2 or newer.', 'problem'),
    finding(
      `${role} eviction`,
      `maxmemory-policy is ${info.maxmemory_policy}.`,
      canEvict(info) && 'Set it to noeviction.',
      role === 'store' ? 'problem' : 'warning',
    ),
  ];
  if (role === 'transport') return common;
  return [
    ...common,
    checkMemory(info),
    await checkPersistence(connection, info),
    checkReplicas(info),
    ...(await checkCluster(connection)),
  ];
}

function checkMemory({
  used_memory: used,
  maxmemory: most,
  used_memory_human: usedText,
  maxmemory_human: mostText,
}: Info): Finding {
  const message = `${usedText} in use${Number(most) > 0 ? ` of ${mostText}` : ', with no limit'}.`;
  const full = Number(most) > 0 && Number(used) > Number(most) * 0.8;
  return finding('memory', message, full && 'Raise maxmemory, or shorten keep. A full Redis refuses new operations.');
}

async function checkPersistence({ client }: Connection, info: Info): Promise<Finding> {
  if (info.aof_enabled !== '1') {
    const message =
      'appendonly is off: a restart loses everything since the last snapshot, if snapshots are on at all.';
    return finding('persistence', message, 'Set appendonly yes.');
  }
  const fsync = await client.config('GET', 'appendfsync').then(
    (reply) => (reply as string[])[1],
    () => 'hidden',
  );
  return finding(
    'persistence',
    `appendonly is on, and appendfsync is ${fsync}.`,
    fsync === 'no' && 'Set appendfsync everysec, or always.',
  );
}

function checkReplicas({ role, connected_slaves: replicas }: Info): Finding {
  if (role !== 'master')
    return finding(
      'replicas',
      'This server is a replica, and takes no writes.',
      'Name the master, or use Sentinel.',
      'problem',
    );
  return finding(
    'replicas',
    `${replicas} connected.`,
    replicas === '0' && 'Add a replica if operations must outlive this machine.',
  );
}

async function checkCluster(connection: Connection): Promise<Finding[]> {
  if (!(connection.client instanceof Cluster)) return [];
  const nodes = String(await connection.call(() => connection.client.cluster('NODES')))
    .trim()
    .split('\n');
  const failing = nodes.filter((node) => /\bfail\b/.test(node)).map((node) => node.split(/[ @]/)[1]);
  const fix = failing.length > 0 && `Restart or replace ${failing.join(', ')}.`;
  return [finding('cluster', `${nodes.length} nodes, of which ${failing.length} are failing.`, fix)];
}
