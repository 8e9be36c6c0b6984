import { once } from 'es-toolkit';
import type { Duration } from '../../base/time/duration.ts';
import type { When } from '../../base/time/when.ts';
import type { Definition } from '../../definition/definition.ts';
import type { OperationClass } from '../../definition/operation-class.ts';
import type { Registry } from '../../definition/registry.ts';
import type { RunHandle, RunWorkflow, UserCode } from '../../execution/run-handle.ts';
import type { ChildRequest } from '../../features/children/index.ts';
import { Caller } from '../../features/children/index.ts';
import type { ReceiveOptions } from '../../features/messages/index.ts';
import { Receiver } from '../../features/messages/index.ts';
import type { Purpose } from '../../features/steps/index.ts';
import { Journal, Replay, Steps } from '../../features/steps/index.ts';
import { cleanUp } from '../../features/undo/index.ts';
import { sleepUntil, Waits } from '../../features/waits/index.ts';
import type { Draft } from '../../model/transitions.ts';
import type { ControlContext } from '../control/actions.ts';
import { actOnRow, RETRY } from '../control/actions.ts';
import type { ScheduleItem, ScheduleOptions, WriteOptions } from '../scheduling/options.ts';
import type { Scheduler } from '../scheduling/scheduler.ts';

/** The options of `this.call`: those of `schedule`, with a time and with no transaction. */
export type CallOptions = Omit<ScheduleOptions, 'tx'> & Pick<ScheduleItem<undefined>, 'at'>;

export interface WorkflowParts extends ControlContext {
  readonly registry: Registry;
  readonly scheduler: Scheduler;
}

/** The methods of `Operation` that use the journal, for one instance of the user's class. */
export class DurableMethods {
  readonly replay: Replay;
  readonly steps: Steps;
  readonly #waits: Waits;
  #receiver: Receiver | undefined;

  constructor(
    private readonly parts: WorkflowParts,
    run: RunHandle,
    journal: Journal,
    purpose: Purpose,
  ) {
    this.replay = new Replay(run, journal, purpose);
    this.steps = new Steps(this.replay);
    this.#waits = new Waits(this.replay, this.steps);
  }

  sleep(name: string, when: Duration | When): Promise<unknown> {
    return sleepUntil(this.#waits, name, when);
  }

  receive(name: string, options: ReceiveOptions): Promise<unknown> {
    this.#receiver ??= new Receiver(this.#waits);
    return this.#receiver.receive(name, options);
  }

  call(name: string, Class: OperationClass | string, payload: unknown, options: CallOptions): Promise<unknown> {
    const { scheduler } = this.parts;
    const prepare = async (definition: Definition): Promise<Draft[]> => [
      await scheduler.prepareChild(definition, payload, options),
    ];
    return new Caller(this.#waits).call(name, this.#requestFor(Class, prepare, options, false));
  }

  callMany(name: string, Class: OperationClass | string, items: Iterable<ScheduleItem<unknown>>): Promise<unknown> {
    const prepare = (definition: Definition): Promise<Draft[]> => this.parts.scheduler.prepareMany(definition, items);
    return new Caller(this.#waits).callMany(name, this.#requestFor(Class, prepare, {}, true));
  }

  #requestFor(
    Class: OperationClass | string,
    prepare: (definition: Definition) => Promise<Draft[]>,
    options: WriteOptions,
    isList: boolean,
  ): ChildRequest {
    const { registry, scheduler } = this.parts;
    const fenced = once(() => this.parts.connections.fencedBy(this.replay.run.fence));
    return {
      prepare: async () => {
        const definition = registry.require(Class);
        return { name: definition.policy.name, drafts: await prepare(definition) };
      },
      store: (drafts) => scheduler.storeDrafts(fenced(), drafts, options, isList),
      retry: (child) => actOnRow({ ...this.parts, connections: fenced() }, child, RETRY),
    };
  }
}

/** Joins the features that are built on the journal, for one attempt. */
export class Workflow implements RunWorkflow {
  readonly #journal: Journal;
  readonly #ofRun: DurableMethods;
  #ofOnFailure: { readonly instance: object; readonly methods: DurableMethods } | undefined;

  constructor(
    private readonly parts: WorkflowParts,
    private readonly run: RunHandle,
  ) {
    this.#journal = new Journal(run);
    this.#ofRun = new DurableMethods(parts, run, this.#journal, run.row.features?.cleanup ? 'undo' : 'work');
  }

  methodsOf(instance: object): DurableMethods {
    return instance === this.#ofOnFailure?.instance ? this.#ofOnFailure.methods : this.#ofRun;
  }

  onSettled(thrown?: { readonly error: unknown }): void {
    (this.#ofOnFailure?.methods ?? this.#ofRun).replay.onSettled(thrown);
  }

  cleanUp(inMiddleware: (work: (code: UserCode) => unknown) => unknown): Promise<void> {
    const { replay, steps } = this.#ofRun;
    const beforeOnFailure = (instance: object): void => {
      this.#ofOnFailure = { instance, methods: new DurableMethods(this.parts, this.run, this.#journal, 'onFailure') };
    };
    return cleanUp({ replay, steps, beforeOnFailure }, inMiddleware);
  }
}
