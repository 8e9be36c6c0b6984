import { Lazy } from '../base/async/lazy.ts';
import { OperantError, show } from '../base/errors.ts';
import { checkName } from '../base/input/checks.ts';
import type { Policy } from '../model/policy.ts';
import { type Definition, definitionOf } from './definition.ts';
import { checkSameLimits } from './limit-options.ts';
import type { OperationClass } from './operation-class.ts';

/** The classes that one app knows. */
export class Registry {
  readonly #byName = new Map<string, Definition>();

  readonly #discovery: Lazy<void> | undefined;
  /** Whether every class is known. With a glob, that is only after `discover`. */
  complete: boolean;
  hasBatches = false;
  /** The names of classes that have an `onFailure` in a worker whose lease this process has read. */
  readonly withOnFailureElsewhere = new Set<string>();

  constructor(
    private readonly classes: readonly OperationClass[] | undefined,
    find: (() => Promise<OperationClass[]>) | undefined,
  ) {
    for (const Class of classes ?? []) this.#add(definitionOf(Class));
    checkSameLimits(this.all);
    this.complete = !find;
    this.#discovery =
      find &&
      new Lazy(async () => {
        for (const Class of await find()) this.#add(definitionOf(Class));
        checkSameLimits(this.all);
        this.complete = true;
      });
  }

  async discover(): Promise<this> {
    await this.#discovery?.get();
    return this;
  }

  get all(): Definition[] {
    return [...new Set(this.#byName.values())];
  }

  /** By its name, or a former one. */
  find(name: string): Definition | undefined {
    return this.#byName.get(name);
  }

  /** The class that can run an operation. A class that is older than the payload, as in a rolling deploy, cannot. */
  classFor({ name, version }: Policy): Definition | undefined {
    const definition = this.find(name);
    return definition && version <= definition.policy.version ? definition : undefined;
  }

  /** The names of the classes here that have an `onFailure`. */
  get namesWithOnFailure(): string[] {
    return this.all.flatMap(({ hasOnFailure, names }) => (hasOnFailure ? names : []));
  }

  /** True also for a class that is not known here, or has one in another process's code, so that a worker decides. */
  mayHaveOnFailure(policy: Policy): boolean {
    return (
      !!policy.hasOnFailure ||
      this.withOnFailureElsewhere.has(policy.name) ||
      (this.classFor(policy)?.hasOnFailure ?? true)
    );
  }

  /** The present and former names of a class. A name need not be known here: what is stored can outlive its class. */
  async namesOf(Class: OperationClass | string): Promise<readonly string[]> {
    if (typeof Class !== 'string') return definitionOf(Class).names;
    return (await this.discover()).find(Class)?.names ?? [checkName('name', Class)];
  }

  /** Refuses a class that is not registered: no worker of this app would ever run it. */
  require(target: OperationClass | string): Definition {
    if (typeof target === 'string') {
      const named = this.find(target);
      if (named) return named;
      if (!this.classes) {
        const message = `A client knows no class by name, so it cannot find ${show(target)}. Pass the operation's contract.`;
        throw new OperantError('UNKNOWN_CLASS', message);
      }
      const known =
        this.all
          .map(({ policy }) => policy.name)
          .sort()
          .slice(0, 30)
          .join(', ') || 'none';
      throw new OperantError('UNKNOWN_CLASS', `No operation is named ${show(target)}. This app has: ${known}.`);
    }
    const definition = definitionOf(target);
    const registered = this.find(definition.policy.name);
    // A contract may be old or partial, and the class decides.
    if (registered && definition.isContract) return registered;
    if (registered || !this.classes) return definition;
    const message = `${definition.label} is not registered. Add it to operations in createOperant(), or in Nest to a forFeature().`;
    throw new OperantError('UNKNOWN_CLASS', message);
  }

  #add(definition: Definition): void {
    const { name } = definition.policy;
    if (definition.isContract) {
      throw new OperantError(
        'INVALID_CLASS',
        `operations has the contract of ${name}, which cannot run. List the class that implements it.`,
      );
    }
    this.hasBatches ||= definition.policy.batch !== undefined;
    for (const own of definition.names) {
      const other = this.find(own);
      if (other && other !== definition) {
        const message = `${other.label} and ${definition.label} are both named ${show(own)}. Give each class a name of its own.`;
        throw new OperantError('INVALID_CLASS', message);
      }
      this.#byName.set(own, definition);
    }
  }
}

export function lacksClass(role: string, { name, version }: Pick<Policy, 'name' | 'version'>): string {
  return `This ${role} has no class named ${name}${version > 1 ? ` with version ${version}` : ''}, and leaves those operations to one that has.`;
}
