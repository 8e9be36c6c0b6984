import { performance } from '../../base/async/node-timers.ts';
import type { Logger } from '../../base/logger.ts';
import type { Connections } from '../../commit/connections.ts';
import { decodePolicy, type Policy } from '../../model/policy.ts';
import type { Draft } from '../../model/transitions.ts';
import { withKeyRulesOfClass } from '../keys/index.ts';
import { CLASS, type Declaration, type Rules, withClassOptions } from './declarations.ts';

const FRESH_MS = 1000;

/** A client's part: brings the drafts of a contract in line with what the store has of the class. */
export class Conformer {
  readonly #reads = new Map<string, { readonly at: number; readonly read: Promise<Declaration | undefined> }>();
  readonly #warnings = new Set<string>();

  constructor(private readonly logger: Logger) {}

  /** Resolves to a function for drafts of the same class as this one. Calls for one class resolve in the order in which they were made. */
  async for(connections: Connections, { policy: { name }, features }: Draft): Promise<(draft: Draft) => Draft> {
    const declaration = await this.#read(connections, name);
    const agrees = !!declaration && this.#agree(name, features?.provisional?.rules ?? {}, declaration.rules);
    const ofClass = declaration && decodePolicy(declaration.policy);
    /** For drafts with no options of their own, which most are. */
    const policies = new Map<Policy, Policy>();
    return (given) => {
      const own = given.features?.provisional?.own ?? [];
      const draft = declaration ? withKeyRulesOfClass(given, declaration.keyRules, own) : given;
      const { provisional: _, ...others } = draft.features ?? {};
      const known = own.length === 0 ? policies.get(draft.policy) : undefined;
      const policy = known ?? (ofClass ? withClassOptions(draft.policy, ofClass, draft.features ?? {}) : draft.policy);
      if (own.length === 0) policies.set(draft.policy, policy);
      if (!agrees) return { ...draft, policy, features: { ...others, provisional: { own } } };
      return { ...draft, policy, features: Object.keys(others).length > 0 ? others : null };
    };
  }

  #read(connections: Connections, name: string): Promise<Declaration | undefined> {
    const earlier = this.#reads.get(name);
    if (earlier && performance.now() - earlier.at < FRESH_MS) return earlier.read;
    const entry = connections.store().then((store) => store.entry<Declaration>(CLASS, name));
    const read = Promise.allSettled([earlier?.read, entry]).then(async () => (await entry)?.data);
    this.#reads.set(name, { at: performance.now(), read });
    read.catch(() => this.#reads.delete(name));
    return read;
  }

  #agree(name: string, ofContract: Rules, ofClass: Rules): boolean {
    const differing = Object.keys(ofClass).filter((option) => ofContract[option] !== ofClass[option]);
    if (differing.length === 0) return true;
    const message = `The contract of ${name} differs from its class in: ${differing.join(', ')}. An Operator applies the class's before each operation is queued, which is slower. Update the contract.`;
    if (!this.#warnings.has(message)) this.logger.warn({ operation: name }, message);
    this.#warnings.add(message);
    return false;
  }
}
