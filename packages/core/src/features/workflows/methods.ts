import { defined, OperantError } from '../../base/errors.ts';
import type { Duration } from '../../base/time/duration.ts';
import type { When } from '../../base/time/when.ts';
import type { OperationClass } from '../../definition/operation-class.ts';
import { CallTask } from './children/call.ts';
import type { ChildRequest } from './children/create.ts';
import { checkMayContinue } from './continue.ts';
import type { ReceiveOptions } from './messages/receive.ts';
import { ReceiveTask } from './messages/receive.ts';
import { Receiver } from './messages/receiver.ts';
import { PatchTask } from './patch.ts';
import { race } from './race.ts';
import type { Replay } from './replay/replay.ts';
import { scopeOf } from './replay/scope.ts';
import { GO_ON } from './replay/suspend.ts';
import type { Task } from './replay/task.ts';
import { SleepTask } from './sleep.ts';
import type { StepContext, StepOptions, UndoOption } from './steps/options.ts';
import { StepTask } from './steps/step.ts';

/** How the app checks and stores children. That is in a layer above this one. */
export interface ChildSource {
  one(Class: OperationClass | string, payload: unknown, options: object): ChildRequest;
  many(Class: OperationClass | string, items: Iterable<unknown>): ChildRequest;
}

/** The methods of `Operation` that use the journal, for one instance of the user's class. */
export class WorkflowMethods {
  /** Set once `run()` has called `continueWith`. */
  continuation: { readonly payload: unknown } | undefined;
  #receiver: Receiver | undefined;
  #patches: Map<string, Promise<unknown>> | undefined;

  #children: ChildSource | undefined;

  constructor(
    readonly replay: Replay,
    private readonly openChildren: () => ChildSource,
  ) {}

  step(name: string, work: (context: StepContext) => unknown, options: StepOptions): Promise<unknown> {
    return this.#ask(() => new StepTask(this.replay, name, work, options));
  }

  sleep(name: string, when: Duration | When): Promise<unknown> {
    return this.#ask(() => new SleepTask(this.replay, name, when));
  }

  receive(name: string, options: ReceiveOptions): Promise<unknown> {
    this.#receiver ??= new Receiver(this.replay);
    return this.#ask(() => new ReceiveTask(this.replay, defined(this.#receiver), name, options));
  }

  call(name: string, Class: OperationClass | string, payload: unknown, options: UndoOption): Promise<unknown> {
    this.#children ??= this.openChildren();
    const request = this.#children.one(Class, payload, options);
    return this.#ask(() => new CallTask(this.replay, name, request, false, options?.undo));
  }

  callMany(name: string, Class: OperationClass | string, items: Iterable<unknown>): Promise<unknown> {
    this.#children ??= this.openChildren();
    const request = this.#children.many(Class, items);
    return this.#ask(() => new CallTask(this.replay, name, request, true, undefined));
  }

  /** A patch may be asked for any number of times, and has one answer. */
  patched(name: string): Promise<unknown> {
    this.#patches ??= new Map();
    const answer = this.#patches.get(name) ?? this.#ask(() => new PatchTask(this.replay, name));
    this.#patches.set(name, answer);
    return answer;
  }

  race(members: Record<string, unknown>): Promise<unknown> {
    return race(members);
  }

  continueWith(payload: unknown): never {
    const { replay } = this;
    const { run, purpose } = replay;
    if (purpose === 'onFailure' || scopeOf(run))
      return run.fail(
        new OperantError(
          'INVALID_CLASS',
          'continueWith() can be called only by run() itself, and not within a step, an undo or onFailure().',
        ),
      );
    if (!replay.isOver && !replay.isLeft && !replay.isInert) {
      checkMayContinue(replay);
      this.continuation = { payload };
    }
    return run.decide(GO_ON);
  }

  #ask(create: () => Task): Promise<unknown> {
    if (this.#receiver && !scopeOf(this.replay.run)) this.#receiver.abandoned.onRequest(this.replay.answers);
    return create().ask();
  }
}
