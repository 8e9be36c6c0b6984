import { execFile } from 'node:child_process';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { startRedis } from './redis.ts';
import { freePort, type Server } from './server.ts';

async function redisCli(...args: (string | number)[]): Promise<string> {
  return (await promisify(execFile)('redis-cli', args.map(String))).stdout.trim();
}

const addressOf = ({ port }: Server): string => `127.0.0.1:${port}`;
const ask = ({ port }: Server, ...command: (string | number)[]): Promise<string> => redisCli('-p', port, ...command);

/** A move of one slot that has begun, and that its caller takes further step by step. */
export interface SlotMove {
  readonly source: Server;
  readonly target: Server;
  /** Resolves to how many keys were moved. Rejects if the target has one of them already. */
  moveKeys(most: number): Promise<number>;
  /** Moves the remaining keys, and gives the slot to the target. */
  finish(): Promise<void>;
}

/** A Redis Cluster of three masters. */
export class RedisCluster {
  private constructor(readonly servers: Server[]) {}

  /** `settings` are lines of redis.conf, and `replicas` is for each master. */
  static async start(settings: readonly string[] = [], replicas: number = 0): Promise<RedisCluster> {
    const servers: Server[] = [];
    while (servers.length < 3 * (1 + replicas))
      servers.push(await startRedis(['cluster-enabled yes', `cluster-port ${await freePort()}`, ...settings]));
    await redisCli('--cluster', 'create', ...servers.map(addressOf), '--cluster-replicas', replicas, '--cluster-yes');
    const cluster = new RedisCluster(servers);
    await cluster.healthy();
    return cluster;
  }

  get seeds(): string[] {
    return this.servers.map(addressOf);
  }

  /** Resolves once every node serves, and all agree on who has each slot. */
  async healthy(): Promise<void> {
    for (;;) {
      const states = await Promise.all(this.servers.map((server) => ask(server, 'CLUSTER', 'INFO')));
      const views = await Promise.all(this.servers.map((server) => this.#slotsSeenBy(server)));
      if (states.every((state) => state.includes('cluster_state:ok')) && new Set(views).size === 1) return;
      await sleep(100);
    }
  }

  /** The master that has the key's slot. */
  async ownerOf(key: string): Promise<Server> {
    const first = this.servers[0] as Server;
    const port = /^MOVED \d+ .*:(\d+)/.exec(await ask(first, 'EXISTS', key))?.[1];
    return this.servers.find((server) => server.port === Number(port)) ?? first;
  }

  /** Sets the key's slot to importing on another master, and to migrating on its own. */
  async beginMove(key: string): Promise<SlotMove> {
    const [source, target] = await this.#endsOfMove(key);
    const slot = await ask(source, 'CLUSTER', 'KEYSLOT', key);
    const [sourceId, targetId] = [await ask(source, 'CLUSTER', 'MYID'), await ask(target, 'CLUSTER', 'MYID')];
    await ask(target, 'CLUSTER', 'SETSLOT', slot, 'IMPORTING', sourceId);
    await ask(source, 'CLUSTER', 'SETSLOT', slot, 'MIGRATING', targetId);
    const moveKeys = async (most: number): Promise<number> => {
      const keys = (await ask(source, 'CLUSTER', 'GETKEYSINSLOT', slot, most)).split('\n').filter(Boolean);
      if (keys.length === 0) return 0;
      const reply = await ask(source, 'MIGRATE', '127.0.0.1', target.port, '', 0, 60_000, 'KEYS', ...keys);
      if (!['OK', 'NOKEY'].includes(reply)) throw new Error(reply);
      return keys.length;
    };
    const finish = async (): Promise<void> => {
      while ((await moveKeys(100)) > 0);
      for (const server of new Set([target, source, ...this.servers]))
        await ask(server, 'CLUSTER', 'SETSLOT', slot, 'NODE', targetId);
      await this.healthy();
    };
    return { source, target, moveKeys, finish };
  }

  /** Runs `redis-cli --cluster reshard` to move the lowest slots of the master that has the key. */
  async reshard(key: string, slots: number): Promise<void> {
    const [source, target] = await this.#endsOfMove(key);
    const [from, to] = [await ask(source, 'CLUSTER', 'MYID'), await ask(target, 'CLUSTER', 'MYID')];
    const plan = ['--cluster-from', from, '--cluster-to', to, '--cluster-slots', slots, '--cluster-yes'];
    await redisCli('--cluster', 'reshard', addressOf(source), ...plan);
    await this.healthy();
  }

  async remove(): Promise<void> {
    await Promise.all(this.servers.map((server) => server.remove()));
  }

  async #endsOfMove(key: string): Promise<[source: Server, target: Server]> {
    const source = await this.ownerOf(key);
    return [source, this.servers[(this.servers.indexOf(source) + 1) % 3] as Server];
  }

  /** Each node's id, with the slots that follow the first eight fields of its line. */
  async #slotsSeenBy(server: Server): Promise<string> {
    const nodes = (await ask(server, 'CLUSTER', 'NODES')).split('\n').map((line) => line.trim().split(' '));
    return nodes
      .map(([id, ...fields]) => [id, ...fields.slice(7)].join(' '))
      .sort()
      .join('\n');
  }
}
