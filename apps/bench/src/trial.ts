/** One timed run of one system, in a process of its own. */
export interface Trial {
  readonly system: 'operant' | 'bullmq' | 'bee-queue' | 'graphile-worker' | 'pg-boss';
  readonly store: string;
  readonly transport?: string;
  readonly count: number;
  readonly concurrency: number;
  /** How long each item awaits. */
  readonly awaitMs?: number;
  readonly payloadBytes?: number;
}

export interface Payload {
  readonly n: number;
  readonly text: string;
}

/** A system that is connected, with its workers waiting. */
export interface Contender {
  add(payloads: Payload[]): Promise<unknown>;
  /** Resolves when the last completion is stored. Called once every item has run. */
  settled(): Promise<void>;
  close(): Promise<void>;
}

export type Work = (payload: Payload) => Promise<void> | undefined;
export type Open = (trial: Trial, work: Work) => Promise<Contender>;

export async function until(test: () => Promise<boolean>): Promise<void> {
  while (!(await test())) await new Promise((resolve) => setTimeout(resolve, 2));
}
