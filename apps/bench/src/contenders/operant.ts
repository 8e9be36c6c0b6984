import { createOperant, Operation, operation } from 'operant';
import { singleton } from 'tsyringe';
import { z } from 'zod';
import { type Open, until } from '../trial.ts';

const Payload = z.object({ n: z.number().int(), text: z.string() });

@singleton()
class Tally {
  hooks = 0;
}

/** With validation, a hook, an injected service and history, all at their defaults. */
export const open: Open = async ({ store, transport, concurrency, count }, work) => {
  @operation({ name: 'bench', payload: Payload })
  class Bench extends Operation<typeof Payload> {
    constructor(private readonly tally: Tally) {
      super();
    }

    queue(): void {
      this.tally.hooks++;
    }

    run(): Promise<void> | undefined {
      return work(this.payload);
    }
  }

  const app = createOperant({ store, transport, operations: [Bench] });
  await app.worker({ concurrency }).start();
  await app.operator().start();
  return {
    add: (payloads) =>
      app.scheduleMany(
        Bench,
        payloads.map((payload) => ({ payload })),
      ),
    settled: () => until(async () => (await app.list({ state: ['queued', 'running'], limit: 1 })).items.length === 0),
    close: async () => {
      const { finished } = await app.counts();
      await app.close();
      if (finished !== count) throw new Error(`The store has ${finished} of ${count} as finished.`);
    },
  };
};
