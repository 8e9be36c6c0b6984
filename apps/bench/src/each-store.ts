import { type App, createOperant, type OperationClass } from 'operant';
import { type Column, printColumns, withBackend } from './rig.ts';

/** Resolves to its figures, by name. */
export type Scenario = (app: App, count: number) => Promise<Record<string, number>>;

export function start(app: App, concurrency = 100): Promise<unknown> {
  return Promise.all([app.operator().start(), app.worker({ concurrency }).start()]);
}

/** Gives each scenario an app in this process, on a new server, and prints a column for each store. */
export async function onEachStore(
  title: string,
  scenarios: readonly Scenario[],
  operations: OperationClass[],
  count: number,
): Promise<void> {
  const columns: Column[] = [];
  for (const backend of ['redis', 'postgres-alone', 'sqlite'] as const) {
    const figures: Record<string, number> = {};
    for (const scenario of scenarios) {
      process.stderr.write('.');
      await withBackend(backend, async (addresses) => {
        const app = createOperant({ acceptDataLoss: true, ...addresses, operations });
        Object.assign(figures, await scenario(app, count));
        await app.close();
      });
    }
    columns.push([backend, figures]);
  }
  printColumns(title, columns);
}
