import { Injector } from '../../definition/injection/injector.ts';
import type { ExecutionContext } from '../../execution/context.ts';
import type { ThreadTask } from '../../execution/thread-protocol.ts';
import { performInThread } from '../../execution/thread-run.ts';
import { App } from './app.ts';

/** The app within a thread of the pool, where it is also `this.app`. */
export class ThreadApp extends App {
  private context: ExecutionContext | undefined;

  /** Rejects if a class that runs in threads cannot be built. It does not connect, since the store may be down. */
  async check(): Promise<void> {
    const injector = await Injector.load(this.parts.settings.container);
    for (const definition of this.parts.registry.all) if (definition.threadFile) injector.builderOf(definition);
  }

  async perform(task: ThreadTask): Promise<void> {
    this.context ??= await this.running.dependencies.openContext(() => false);
    await performInThread(this.context, task);
  }
}
