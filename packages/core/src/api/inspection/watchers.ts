import { Loop } from '../../base/async/loop.ts';
import { performance } from '../../base/async/node-timers.ts';
import { OperantError } from '../../base/errors.ts';
import type { Logger } from '../../base/logger.ts';
import type { Connections } from '../../commit/connections.ts';
import type { Events } from '../../commit/events.ts';
import type { Row } from '../../model/row.ts';
import { hasWholeHistory } from '../../model/row.ts';

const LEAST_PAUSE_MS = 10;
const LONGEST_PAUSE_MS = 500;

export interface Watcher {
  readonly id: string;
  /** Called with the row whenever it has changed, and with undefined if it is gone. */
  see(row: Row | undefined): void;
  fail(error: unknown): void;
}

interface Watch {
  token: string | undefined;
  changedAt: number;
  readAt: number;
  /** Changes made by this process. A read that began before one of them is out of date. */
  localChanges: number;
}

/**
 * Follows operations for one app. It hears of this process's changes at once, and polls for those of others:
 * all watched ids in one read, and each less often the longer it has been still. So it needs no
 * subscription, and goes on through outages.
 */
export class Watchers {
  readonly #watches = new Map<string, Map<Watcher, Watch>>();
  #loop: Loop | undefined;
  #stopListening: (() => void) | undefined;

  constructor(
    private readonly connections: Connections,
    private readonly events: Events,
    private readonly logger: Logger,
  ) {}

  async read(id: string): Promise<Row | undefined> {
    return (await this.connections.store()).readOne(id);
  }

  /** Returns a way to stop. */
  add(watcher: Watcher): () => void {
    const sameId = this.#watches.get(watcher.id) ?? new Map<Watcher, Watch>();
    this.#watches.set(
      watcher.id,
      sameId.set(watcher, { token: undefined, changedAt: performance.now(), readAt: 0, localChanges: 0 }),
    );
    this.#stopListening ??= this.events.onAnyRow((row) => this.#hear(row));
    this.#loop ??= new Loop('follow operations', this.logger, () => this.#poll(), { startIn: LEAST_PAUSE_MS });
    this.#loop.wake(LEAST_PAUSE_MS);
    return () => {
      if (sameId.delete(watcher) && sameId.size === 0) this.#watches.delete(watcher.id);
      if (this.#watches.size > 0) return;
      this.#stopListening?.();
      this.#stopListening = undefined;
      void this.#loop?.stop();
      this.#loop = undefined;
    };
  }

  close(): void {
    const error = new OperantError('CLOSED', 'The app was closed while this waited for an operation.');
    for (const sameId of this.#watches.values()) for (const watcher of sameId.keys()) watcher.fail(error);
  }

  #hear(row: Row): void {
    for (const [watcher, watch] of this.#watches.get(row.id) ?? []) {
      watch.localChanges++;
      if (hasWholeHistory(row)) this.#show(watcher, watch, row);
      else {
        watch.readAt = 0;
        this.#loop?.wake();
      }
    }
  }

  async #poll(): Promise<number> {
    const store = await this.connections.store();
    const now = performance.now();
    const all = [...this.#watches.values()].flatMap((sameId) => [...sameId]);
    const due = all.filter(([, watch]) => watch.readAt <= now);
    const read = async ([watcher, watch]: [Watcher, Watch]): Promise<void> => {
      const { localChanges } = watch;
      const row = await store.readOne(watcher.id);
      if (watch.localChanges !== localChanges) return;
      this.#show(watcher, watch, row);
      watch.readAt = now + Math.min((now - watch.changedAt) / 10, LONGEST_PAUSE_MS);
    };
    await Promise.all(due.map(read));
    const next = all.reduce((soonest, [, watch]) => Math.min(soonest, watch.readAt), Infinity);
    return Math.max(LEAST_PAUSE_MS, next - performance.now(), performance.now() - now);
  }

  #show(watcher: Watcher, watch: Watch, row: Row | undefined): void {
    if (row && row.token === watch.token) return;
    watch.token = row?.token;
    watch.changedAt = performance.now();
    watcher.see(row);
  }
}
