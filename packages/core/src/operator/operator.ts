import { invalid } from '../errors.ts';
import { checkKeys } from '../input/checks.ts';
import { Lifecycle, type Startable } from '../lifecycle.ts';
import type { Runtime } from '../runtime.ts';
import { checkCron } from '../time/check-cron.ts';
import { type Cron, cronOf } from '../time/cron.ts';
import { Lazy } from '../time/waiting.ts';
import { Duty } from './duty.ts';
import { openStation, type PassResult, passOnce } from './pass.ts';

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

export class OperatorService extends Lifecycle<Duty> implements Operator {
  readonly #station = new Lazy(() => openStation(this.runtime));
  readonly #expression: string | undefined;
  readonly #cron: Cron | undefined;

  constructor(runtime: Runtime, options: OperatorOptions) {
    super(runtime);
    checkKeys('operator()', options, ['cron', 'timezone']);
    if (options.cron === undefined && options.timezone !== undefined) {
      throw invalid('timezone', options.timezone, 'it applies only to a cron expression, and there is none.');
    }
    this.#expression = options.cron;
    this.#cron = options.cron === undefined ? undefined : cronOf(checkCron(options.cron, options.timezone));
  }

  queue(): Promise<PassResult> {
    return this.runtime.call(async () => passOnce(await this.#station.get()));
  }

  stop(): Promise<void> {
    return this.stopWith((duty) => duty.stop());
  }

  protected async open(): Promise<Duty> {
    return Duty.start(await this.#station.get(), this.#expression, this.#cron);
  }
}
