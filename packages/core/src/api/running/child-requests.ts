import { once } from 'es-toolkit';
import type { Definition } from '../../definition/definition.ts';
import type { OperationClass } from '../../definition/operation-class.ts';
import type { Registry } from '../../definition/registry.ts';
import type { RunHandle } from '../../execution/run-handle.ts';
import type { ChildRequest, UndoOption } from '../../features/workflows/index.ts';
import { referenceTo } from '../../model/row.ts';
import type { Draft } from '../../model/transitions.ts';
import type { ControlContext } from '../control/actions.ts';
import { actOnRow, RETRY } from '../control/actions.ts';
import type { ScheduleItem, ScheduleOptions, WriteOptions } from '../scheduling/options.ts';
import type { Scheduler } from '../scheduling/scheduler.ts';

/** The options of `this.call`: those of `schedule`, with a time and an undo, and with no transaction. */
export type CallOptions<Result = unknown> = Omit<ScheduleOptions, 'tx'> &
  Pick<ScheduleItem<undefined>, 'at'> &
  UndoOption<Result>;

export interface ChildParts extends ControlContext {
  readonly registry: Registry;
  readonly scheduler: Scheduler;
}

/** Gives `this.call` and `this.callMany` the scheduling of the app, for one attempt. */
export class ChildRequests {
  readonly #fenced = once(() => this.parts.connections.fencedBy(this.run.fence));

  constructor(
    private readonly parts: ChildParts,
    private readonly run: RunHandle,
  ) {}

  one(Class: OperationClass | string, payload: unknown, options: CallOptions): ChildRequest {
    const prepare = async (definition: Definition): Promise<Draft[]> => [
      await this.parts.scheduler.prepareChild(definition, payload, options),
    ];
    return this.#request(Class, prepare, options, false);
  }

  many(Class: OperationClass | string, items: Iterable<ScheduleItem<unknown>>): ChildRequest {
    return this.#request(Class, (definition) => this.parts.scheduler.prepareMany(definition, items), {}, true);
  }

  #request(
    Class: OperationClass | string,
    prepare: (definition: Definition) => Promise<Draft[]>,
    options: WriteOptions,
    isList: boolean,
  ): ChildRequest {
    const { registry, scheduler } = this.parts;
    return {
      prepare: async () => {
        const definition = registry.require(Class);
        return { definition, drafts: await prepare(definition) };
      },
      store: (drafts) => scheduler.storeDrafts(this.#fenced(), drafts, options, { isList, convert: referenceTo }),
      retry: (child) => actOnRow({ ...this.parts, connections: this.#fenced() }, child, RETRY),
    };
  }
}
