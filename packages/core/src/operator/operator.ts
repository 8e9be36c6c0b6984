import { Lazy } from '../base/async/lazy.ts';
import { RestartableService, type Startable } from '../base/async/restartable-service.ts';
import { invalid } from '../base/errors.ts';
import { checkKeys, checkNoOptions } from '../base/input/checks.ts';
import { checkCron } from '../base/time/check-cron.ts';
import { type Cron, cronOf } from '../base/time/cron.ts';
import type { ServiceDependencies } from '../execution/context.ts';
import { type OperatorContext, openOperatorContext } from './context.ts';
import { OperatorLoops } from './loops.ts';
import { type PassResult, passOnce } from './pass.ts';
import { Queueing } from './queueing.ts';

export interface OperatorOptions {
  /** Queue only at these ticks. Without it, a started Operator wakes whenever work is due. */
  cron?: string;
  /** The IANA zone of `cron`. Default UTC. */
  timezone?: string;
}

/** Finds due operations, calls their hooks and sends them as jobs. Also recovers and prunes. */
export interface Operator extends Startable {
  /** Makes one pass over what was due when it began. */
  queue(): Promise<PassResult>;
  stop(): Promise<void>;
}

export class OperatorService extends RestartableService<OperatorLoops> implements Operator {
  readonly #connected: Lazy<{ context: OperatorContext; queueing: Queueing }>;
  readonly #expression: string | undefined;
  readonly #cron: Cron | undefined;

  constructor(dependencies: ServiceDependencies, options: OperatorOptions) {
    super(dependencies.lifetime, dependencies.logger);
    this.#connected = new Lazy(async () => {
      const context = await openOperatorContext(dependencies);
      return { context, queueing: new Queueing(context) };
    });
    checkKeys('operator()', options, ['cron', 'timezone']);
    if (options.cron === undefined && options.timezone !== undefined) {
      throw invalid('timezone', options.timezone, 'it applies only to a cron expression, and there is none.');
    }
    this.#expression = options.cron;
    this.#cron = options.cron === undefined ? undefined : cronOf(checkCron(options.cron, options.timezone));
  }

  queue(...rest: []): Promise<PassResult> {
    return this.lifetime.call(async () => {
      checkNoOptions('queue()', rest);
      const { context, queueing } = await this.#connected.get();
      return passOnce(context, queueing);
    });
  }

  async stop(...rest: []): Promise<void> {
    checkNoOptions('stop()', rest);
    return this.stopWith((loops) => loops.stop());
  }

  protected async open(): Promise<OperatorLoops> {
    const { context, queueing } = await this.#connected.get();
    return OperatorLoops.start(context, queueing, this.#expression, this.#cron);
  }
}
