import type { Claim, ClaimOptions } from './claims/claim.ts';
import { Claimer } from './claims/claimer.ts';
import { Client } from './client.ts';
import type { OperationClass, PayloadOf, ResultOf } from './definition/operation.ts';
import { checkKeys } from './input/checks.ts';
import { diagnose } from './inspection/doctor.ts';
import { type Status, status } from './inspection/status.ts';
import { limiterOf } from './limits/limiter.ts';
import { type Operator, type OperatorOptions, OperatorService } from './operator/operator.ts';
import { Queues } from './queues/queues.ts';
import { Foreground } from './running/dispatch-now.ts';
import { type Runtime, runtimeOf, type Settings } from './runtime.ts';
import { prepare } from './scheduling/draft.ts';
import type { PayloadArguments, ScheduleOptions } from './scheduling/options.ts';
import type { Finding } from './store/contract.ts';
import { NOW } from './time/when.ts';
import type { WorkerOptions } from './worker/options.ts';
import { requestStop } from './worker/stop-request.ts';
import { type Worker, WorkerService } from './worker/worker.ts';

type NowOptions = Pick<ScheduleOptions, 'queue' | 'tags' | 'timeout'>;

/** What `createOperant` returns: a client that can also run operations. It only delegates. */
export class App extends Client {
  /** Lists, inspects, pauses and clears queues. */
  readonly queues: Queues;
  readonly #runtime: Runtime = runtimeOf(this);
  readonly #foreground = new Foreground(this.#runtime);
  readonly #claimer = new Claimer(this.#runtime);

  constructor(settings: Settings) {
    super(settings);
    this.queues = new Queues(this.#runtime);
    const limiter = limiterOf(this.#runtime);
    this.#runtime.onTied = (group): void => limiter.notice(group);
    this.#runtime.services.add(this.#foreground).add(this.#claimer).add(limiter);
  }

  /** Stores the operation, calls its hook and runs it in this process, with one try. Resolves to its result. */
  dispatchNow<C extends OperationClass>(
    Class: C,
    ...rest: PayloadArguments<PayloadOf<C>, NowOptions>
  ): Promise<ResultOf<C>>;
  dispatchNow(name: string, payload?: unknown, options?: NowOptions): Promise<unknown>;
  async dispatchNow(Class: OperationClass | string, payload?: unknown, options: NowOptions = {}): Promise<unknown> {
    checkKeys('dispatchNow()', options, ['queue', 'tags', 'timeout']);
    const definition = (await this.#runtime.registry.discover()).require(Class);
    return this.#foreground.runNew(definition, await prepare(definition, NOW, payload, options));
  }

  /** Runs a stored operation in this process, whenever it is due. Resolves to its result. */
  runNow(id: string): Promise<unknown> {
    return this.#foreground.runStored(id);
  }

  /** Takes the next queued operations, for a consumer that is not a worker. */
  claim(options: ClaimOptions = {}): Promise<Claim[]> {
    return this.#runtime.call(() => this.#claimer.claim(options));
  }

  /** Counts by queue, the live Operators and workers, and when an Operator last passed. */
  status(): Promise<Status> {
    return this.#runtime.call(() => status(this.#runtime));
  }

  /** Asks the workers that are live now, on any machine, to finish what they have and stop. Resolves to how many. */
  stopWorkers(): Promise<number> {
    return this.#runtime.withStore(requestStop);
  }

  operator(options: OperatorOptions = {}): Operator {
    return new OperatorService(this.#runtime, options);
  }

  worker(options: WorkerOptions = {}): Worker {
    return new WorkerService(this.#runtime, options);
  }

  /** Creates or upgrades the schemas now. Otherwise that happens on first use. */
  migrate(): Promise<void> {
    return this.#runtime.call(async () => {
      await this.#runtime.client();
      await this.#runtime.transport();
    });
  }

  /** Checks the back ends and the processes. Each finding comes with its fix. */
  doctor(): Promise<Finding[]> {
    return this.#runtime.call(() => diagnose(this.#runtime));
  }
}
