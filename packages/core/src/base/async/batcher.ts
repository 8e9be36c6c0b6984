export interface BatchRules<In, Out, Sent = Out> {
  /** Resolves to one output for each input, in order. */
  send(inputs: In[]): Promise<Sent[]>;
  /** Settles a call with what was sent back for it. Default: the call resolves to that. */
  deliver?(call: Call<In, Out>, output: Sent): void;
  /** The share of one batch that an input fills, from 0 to 1. */
  weigh(input: In): number;
  /** Starts a batch. Returns a test of whether an input may join it; one that may not waits for the next. */
  admission?(): (input: In) => boolean;
  /** How many batches may be under way. Default 2. With 1, batches never race each other. */
  readonly inFlight?: number;
  /** Sends without waiting for `process.nextTick`, which a test's fake timers may have stopped. */
  readonly isEager?: boolean;
}

export interface Call<In, Out> {
  readonly input: In;
  resolve(output: Out): void;
  reject(error: unknown): void;
}

const WORTH_SPLITTING = 32;
const RESOLVED = Promise.resolve();

/**
 * Joins calls into round trips, with no timer: a call leaves as soon as its caller yields, unless two
 * batches are under way. Those two are kept alike in size, so the server works on one while this process
 * works on the other.
 */
export class Batcher<In, Out, Sent = Out> {
  readonly #rules: BatchRules<In, Out, Sent>;
  readonly #inFlight: number;
  #waiting: Call<In, Out>[] = [];
  #head = 0;
  #batches = 0;
  #callsInFlight = 0;
  #planned = false;

  constructor(rules: BatchRules<In, Out, Sent>) {
    this.#rules = rules;
    this.#inFlight = rules.inFlight ?? 2;
  }

  add(input: In): Promise<Out> {
    return new Promise((resolve, reject) => this.enqueue({ input, resolve, reject }));
  }

  /** Like `add`, but with callbacks. Every claim and ending comes through here, so saving a promise matters. */
  enqueue(call: Call<In, Out>): void {
    this.#waiting.push(call);
    this.#plan();
  }

  #plan(): void {
    if (this.#planned || this.#batches === this.#inFlight) return;
    this.#planned = true;
    // A tick queued from a microtask runs after all the others, so each caller that is ready gets in.
    void RESOLVED.then(this.#rules.isEager ? this.#flush : this.#flushOnTick);
  }

  readonly #flushOnTick = (): void => process.nextTick(this.#flush);

  readonly #flush = (): void => {
    this.#planned = false;
    while (this.#batches < this.#inFlight && this.#head < this.#waiting.length) void this.#send(this.#take());
  };

  #take(): Call<In, Out>[] {
    const waiting = this.#waiting;
    const most = Math.max(WORTH_SPLITTING, (waiting.length - this.#head + this.#callsInFlight) / this.#inFlight);
    const admit = this.#rules.admission?.();
    const batch: Call<In, Out>[] = [];
    const deferred: Call<In, Out>[] = [];
    for (let weight = 0; weight < 1 && batch.length < most && this.#head < waiting.length; ) {
      const call = waiting[this.#head++] as Call<In, Out>;
      (admit?.(call.input) === false ? deferred : batch).push(call);
      weight += this.#rules.weigh(call.input);
    }
    for (const call of deferred.reverse()) waiting[--this.#head] = call;
    if (this.#head * 2 >= waiting.length) {
      this.#waiting = waiting.slice(this.#head);
      this.#head = 0;
    }
    return batch;
  }

  async #send(batch: Call<In, Out>[]): Promise<void> {
    this.#batches++;
    this.#callsInFlight += batch.length;
    try {
      const outputs = await this.#rules.send(batch.map((call) => call.input));
      const { deliver = resolveCall } = this.#rules;
      for (let i = 0; i < batch.length; i++) deliver(batch[i] as Call<In, Out>, outputs[i] as Sent);
    } catch (error) {
      // Those waiting would meet the same fault, each batch after a timeout of its own.
      for (const call of batch.concat(this.#waiting.splice(this.#head))) call.reject(error);
    }
    this.#batches--;
    this.#callsInFlight -= batch.length;
    if (this.#head < this.#waiting.length) this.#plan();
  }
}

function resolveCall<In, Out>(call: Call<In, Out>, output: unknown): void {
  call.resolve(output as Out);
}
