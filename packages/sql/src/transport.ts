import type { Consumer, Delivery, Finding, Job, Transport } from '@operant/core';
import { JobSignals, within } from '@operant/core';
import { once } from 'es-toolkit';
import type { Session } from './database.ts';

/** An acknowledgement waits this long for a take to carry it. */
const ACK_WAIT_MS = 50;
const CLOSE_MS = 300;

/** What differs between the table of jobs on PostgreSQL and on SQLite. */
export interface JobTable extends Pick<Session, 'table' | 'now' | 'inList' | 'query'> {
  /** A table with the column `value`, from one parameter that is a list of texts. */
  readonly listTable: string;
  /** Adds the jobs that are not there yet, and tells other processes. */
  insert(jobs: readonly Job[], delay: number): Promise<void>;
  /** Deletes the acknowledged jobs, and hides up to `max` others for a lease. */
  take(queue: string, max: number, acknowledged: readonly string[]): Promise<Omit<Delivery, 'ack'>[]>;
  /** Hears of a queue that was sent to, or of undefined if any may have been. Returns a way to stop. */
  listen(listener: (queue: string | undefined) => void): () => void;
  diagnose(): Promise<Finding[]>;
  close(): Promise<void>;
}

/** Carries jobs in a table. A taken job stays there, hidden for a lease, until it is acknowledged. */
export class SqlTransport implements Transport {
  readonly #signals = new JobSignals((queues) => this.#withJobs(queues));
  readonly #name: string;
  #consumers = 0;
  #stopListening: (() => void) | undefined;
  #acknowledged: string[] = [];
  #ackTimer: NodeJS.Timeout | undefined;

  constructor(private readonly jobs: JobTable) {
    this.#name = jobs.table('jobs');
  }

  async send(jobs: readonly Job[], delay = 0): Promise<void> {
    if (jobs.length > 0) await this.jobs.insert(jobs, delay);
  }

  async holds(_queue: string, ids: readonly string[]): Promise<boolean[]> {
    await this.#flushAcknowledged();
    const rows = await this.jobs.query<{ id: string }>(`SELECT id FROM ${this.#name} WHERE id ${this.jobs.inList}`, [
      ids,
    ]);
    const held = new Set(rows.map(({ id }) => id));
    return ids.map((id) => held.has(id));
  }

  remove(_queue: string, ids: readonly string[]): Promise<void> {
    return this.#delete(ids);
  }

  consume(queue: string): Consumer {
    const signal = this.#signals.open(queue);
    this.#consumers++;
    this.#stopListening ??= this.jobs.listen((sentTo) =>
      sentTo ? this.#signals.signal(sentTo) : void this.#signals.sweep(),
    );
    return {
      takesManyAtOnce: true,
      take: async (max) => {
        signal.reset();
        const taken = await this.jobs.take(queue, max, this.#acknowledged.splice(0));
        return taken.map(({ job, texts }) => ({ job, texts, ack: async () => this.#acknowledge(job.id) }));
      },
      wait: signal.wait,
      close: once(async () => {
        signal.close();
        if (--this.#consumers > 0) return;
        this.#stopListening?.();
        this.#stopListening = undefined;
      }),
    };
  }

  async forget(queue: string): Promise<void> {
    await this.jobs.query(`DELETE FROM ${this.#name} WHERE queue = ?`, [queue]);
  }

  diagnose(): Promise<Finding[]> {
    return this.jobs.diagnose();
  }

  async close(): Promise<void> {
    clearTimeout(this.#ackTimer);
    await within(CLOSE_MS, this.#flushAcknowledged());
    await this.jobs.close();
  }

  /** If the acknowledgement is lost, the job is delivered again and runs nothing. */
  #acknowledge(id: string): void {
    this.#acknowledged.push(id);
    this.#ackTimer ??= setTimeout(() => {
      this.#ackTimer = undefined;
      this.#flushAcknowledged().catch(() => {});
    }, ACK_WAIT_MS);
  }

  #flushAcknowledged(): Promise<void> {
    return this.#delete(this.#acknowledged.splice(0));
  }

  async #delete(ids: readonly string[]): Promise<void> {
    if (ids.length > 0) await this.jobs.query(`DELETE FROM ${this.#name} WHERE id ${this.jobs.inList}`, [ids]);
  }

  /** One look into the index for each queue, however long its backlog is. */
  async #withJobs(queues: string[]): Promise<string[]> {
    const { listTable, now } = this.jobs;
    const first = `SELECT 1 FROM ${this.#name} WHERE queue = value AND hidden_until <= (SELECT ${now}) ORDER BY rank, sequence LIMIT 1`;
    const sql = `SELECT value AS queue FROM ${listTable} WHERE (${first}) IS NOT NULL`;
    return (await this.jobs.query<{ queue: string }>(sql, [queues])).map(({ queue }) => queue);
  }
}
