import { invalid, OperantError } from '../../../base/errors.ts';
import { LIMITS } from '../../../base/limits.ts';
import type { RunHandle } from '../../../execution/run-handle.ts';
import { keyOf } from '../journal/entry.ts';
import type { TaskType } from '../journal/events.ts';
import type { Request } from './request.ts';

/** The requests of one call of `run()`, by the keys of their entries. No two may have one key. */
export class Names {
  /** A request that is no longer needed is let go, since its promise holds its result. */
  readonly #byKey = new Map<string, Request | undefined>();
  readonly #counts: Partial<Record<TaskType, number>> = {};

  constructor(private readonly run: RunHandle) {}

  /** Those that are not settled, and those within a step. */
  get requests(): Request[] {
    return [...this.#byKey.values()].filter((request) => request !== undefined);
  }

  has(type: TaskType, name: string, number: number | undefined): boolean {
    return this.#byKey.has(keyOf(type, name, number));
  }

  /** Fails the operation if the name is in use, or there are too many. */
  use(request: Request): void {
    const { type, name, key } = request;
    if (this.#byKey.has(key))
      this.run.fail(
        invalid(`The name of a ${type}`, name, `another ${type} has it already. In a loop, add the index to the name.`),
      );
    this.#byKey.set(key, request);
    this.#counts[type] = (this.#counts[type] ?? 0) + 1;
    if (this.#counts[type] <= LIMITS.steps) return;
    const message = `An operation can have ${LIMITS.steps} ${type}s. In a long loop, start afresh with this.continueWith().`;
    this.run.fail(new OperantError('LIMIT_EXCEEDED', message));
  }

  onSettled(request: Request): void {
    if (!request.outer && this.#byKey.get(request.key) === request) this.#byKey.set(request.key, undefined);
  }

  /** A step that threw may be asked for again. */
  free({ key }: Request): void {
    this.#byKey.delete(key);
  }
}
