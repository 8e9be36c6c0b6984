import { createHash } from 'node:crypto';
import {
  CALL_TIMEOUT_MS,
  describeThrown,
  fault,
  isCertificateError,
  type Logger,
  OperantError,
  retryWhileTransient,
  withDeadline,
} from '@operant/core';
import { Cluster, Redis, type RedisOptions } from 'ioredis';
import { describeRedis, type RedisAddress } from './address.ts';
import type { EncodedArguments } from './encoded-command.ts';
import { EncodedCommand, encodeArguments } from './encoded-command.ts';
import { readNodes, rememberNodes } from './nodes-file.ts';

export type Client = Redis | Cluster;

export interface Script {
  readonly lua: string;
  readonly sha: string;
}

export function script(lua: string): Script {
  return { lua, sha: createHash('sha1').update(lua).digest('hex') };
}

const RECONNECT_CAP_MS = 500;
const reconnectDelay = (times: number): number => Math.min(times * 100, RECONNECT_CAP_MS);

/** A call waits about 5 s for a server that is away, and 8 s for a frozen one. Reconnecting never ends. */
const DEFAULTS: RedisOptions = {
  connectTimeout: CALL_TIMEOUT_MS,
  commandTimeout: CALL_TIMEOUT_MS,
  // Without this, a half-open connection is never detected.
  socketTimeout: CALL_TIMEOUT_MS,
  maxRetriesPerRequest: 12,
  // The check needs INFO, which a server may hide, so `call` waits out LOADING itself. Sentinel does need it, to tell a master from a replica.
  enableReadyCheck: false,
  // A master that was demoted keeps its connections, and refuses every write.
  reconnectOnError: (error) => (error.message.includes('READONLY') ? 2 : false),
  sentinelCommandTimeout: 1000,
  sentinelRetryStrategy: reconnectDelay,
  sentinelReconnectStrategy: reconnectDelay,
  failoverDetector: true,
};

/** What the guarantees and the scripts' replies rest on. These win over the user's options. */
const REQUIRED: RedisOptions = {
  lazyConnect: true,
  retryStrategy: reconnectDelay,
  enableOfflineQueue: true,
  disconnectTimeout: 100,
  stringNumbers: false,
  replyMapping: 'legacy',
};

/** ioredis wraps any error that answers a command's last redirection. */
const LACKS_SCRIPT = /^(Too many Cluster redirections.* )?NOSCRIPT /;
const SLOT_IS_MOVING = /^TRYAGAIN |^Too many Cluster redirections.*(ASK|MOVED|TRYAGAIN) /;
/** Replies by which a server turns a command away for now. ioredis itself follows the Cluster's for about a second. */
const NOT_NOW = new RegExp(`^(LOADING|BUSY|MASTERDOWN|CLUSTERDOWN) |${SLOT_IS_MOVING.source}`);

function isTransient(error: unknown): boolean {
  return NOT_NOW.test(describeThrown(error).message);
}

/**
 * The keys that every script declares. It builds the names of the real ones from the first.
 *
 * While a Cluster moves a slot, the slot's keys are spread over two nodes, and a script that ran on either would see
 * only some of them and create the others anew. These two keys never exist. The old node therefore sends the script
 * to the new one, and the new one answers TRYAGAIN to a command with several missing keys until the move is over.
 */
export function declaredKeys(prefix: string): [string, string] {
  return [prefix, `${prefix}absent`];
}

/** One ioredis client, whose errors name their cause and never a password. */
export class Connection {
  #lastError: unknown;

  private constructor(
    readonly client: Client,
    readonly label: string,
  ) {
    client.on('error', (error: unknown) => {
      this.#lastError = error;
    });
    client.on('ready', () => {
      this.#lastError = undefined;
    });
  }

  /** Rejects at once if the server refuses. From then on the client reconnects by itself. */
  static async open(address: RedisAddress, logger: Logger, overrides: RedisOptions = {}): Promise<Connection> {
    const connection = new Connection(createClient(address, logger, overrides), describeRedis(address));
    const { client } = connection;
    try {
      await withDeadline(
        new Promise((resolve, reject) => {
          // A database number out of range is only emitted, and the client would go on with database 0.
          client.once('error', (error: Error) => reject(causeOf(error, nodeError)));
          let nodeError: unknown;
          client.on('node error', (error: unknown) => {
            nodeError = error;
          });
          client.connect().then(resolve, (error: unknown) => reject(nodeError ?? error));
        }),
      );
      return connection;
    } catch (error) {
      client.disconnect();
      throw connection.translate(error);
    }
  }

  /** `send` is called again while the server turns its command away for now. */
  call<T>(send: () => Promise<T>): Promise<T> {
    // A Cluster queues commands while it has no nodes, and no timeout of its own applies to those.
    const attempt = this.client.isCluster ? (): Promise<T> => withDeadline(send()) : send;
    const fail = (error: unknown): never => {
      throw this.translate(error);
    };
    return attempt().catch((error: unknown) =>
      isTransient(error) ? retryWhileTransient(attempt, isTransient).catch(fail) : fail(error),
    );
  }

  /** The script finds `prefix` in KEYS[1]. */
  run<T>({ lua, sha }: Script, prefix: string, args: readonly (string | number)[] = []): Promise<T> {
    const rest = encodeArguments(args);
    const send = (name: string, source: string): Promise<T> =>
      this.#send(name, [source, '2', ...declaredKeys(prefix)], rest);
    const load = (error: Error): Promise<T> =>
      LACKS_SCRIPT.test(error.message) ? send('eval', lua) : Promise.reject(error);
    return this.call(() => send('evalsha', sha).catch(load));
  }

  /** Reads the same fields of each hash, in that order. */
  readFields(hashes: readonly string[], fields: readonly string[]): Promise<(string | null)[][]> {
    const rest = encodeArguments(fields);
    return this.call(() => Promise.all(hashes.map((hash) => this.#send<(string | null)[]>('hmget', [hash], rest))));
  }

  #send<T>(name: string, first: string[], rest: EncodedArguments): Promise<T> {
    return this.client.sendCommand(new EncodedCommand(name, first, rest)) as Promise<T>;
  }

  close(): void {
    this.client.disconnect();
  }

  translate(error: unknown): OperantError {
    if (error instanceof OperantError) return error;
    const { name, message } = describeThrown(error);
    if (message.startsWith('NOAUTH')) {
      return new OperantError('ACCESS_DENIED', `${this.label} denied access: it needs a password, and none was given.`);
    }
    if (/WRONGPASS|NOPERM|invalid password|can't (run|access)|ACL failure/i.test(message)) {
      return fault(
        'ACCESS_DENIED',
        `${this.label} denied access`,
        error,
        'Check the user, its password and its permissions.',
      );
    }
    if (/DB index is out of range|SELECT is not allowed/.test(message)) {
      return fault(
        'INVALID_CONFIG',
        `${this.label} has no such database`,
        error,
        'Use a lower number, or a namespace.',
      );
    }
    if (isCertificateError(error)) {
      const wayOut = 'Trust its authority with NODE_EXTRA_CA_CERTS, or with tls: { ca } in ioredis options.';
      return fault('INVALID_CONFIG', `The certificate of ${this.label} was not accepted`, error, wayOut);
    }
    if (message.startsWith('MOVED')) {
      return fault('INVALID_CONFIG', `${this.label} is a Cluster node`, error, "Pass { cluster: ['host:port'] }.");
    }
    if (SLOT_IS_MOVING.test(message)) {
      const summary = `The slot of this namespace is being moved within ${this.label}`;
      return fault('UNAVAILABLE', summary, error, 'If no move is under way, finish it with redis-cli --cluster fix.');
    }
    if (name === 'ReplyError') return fault('UNAVAILABLE', `${this.label} refused a call`, error);
    // "Reached the max retries" says less than the error that made it retry.
    if (this.#lastError && this.#lastError !== error && name === 'MaxRetriesPerRequestError')
      return this.translate(this.#lastError);
    return fault('UNAVAILABLE', `Cannot reach ${this.label}`, error);
  }
}

/** A Cluster reports only that it found no slots. Its nodes know why. */
function causeOf(error: Error & { lastNodeError?: unknown }, nodeError: unknown): unknown {
  return nodeError ?? error.lastNodeError ?? error;
}

function createClient(address: RedisAddress, logger: Logger, overrides: RedisOptions): Client {
  if (!('cluster' in address))
    return new Redis({ ...DEFAULTS, enableReadyCheck: !!address.sentinels, ...address, ...REQUIRED, ...overrides });
  const { cluster: seeds, nodesFile, clusterOptions, ...options } = address;
  // The Cluster replaces a node's connection itself, after asking who the master is now.
  const {
    retryStrategy: _,
    reconnectOnError: __,
    ...redisOptions
  } = { ...DEFAULTS, ...options, ...REQUIRED, ...overrides };
  const cluster = new Cluster([...seeds, ...(nodesFile ? readNodes(nodesFile) : [])], {
    slotsRefreshInterval: 5000,
    retryDelayOnFailover: 250,
    retryDelayOnClusterDown: 250,
    maxRedirections: 30,
    ...clusterOptions,
    lazyConnect: true,
    scaleReads: 'master',
    clusterRetryStrategy: reconnectDelay,
    redisOptions,
  });
  if (nodesFile) rememberNodes(cluster, nodesFile, logger);
  return cluster;
}
