import { Arguments } from './arguments.ts';

/** A run of items that commands can refer to. */
export interface Items {
  readonly first: number;
  readonly count: number;
}

/** A value for each source, or a single one for all the items. */
export interface Values<Source> {
  readonly of: readonly Source[];
  readonly write: (out: Arguments, source: Source) => unknown;
}

interface ScriptCommand {
  readonly name: string;
  readonly key: string;
  readonly items: Items;
  readonly values: Values<never> | undefined;
}

export function numbers(values: readonly number[]): Values<number> {
  const same = values.every((value) => value === values[0]);
  return { of: same ? values.slice(0, 1) : values, write: (out, value) => out.number(value) };
}

/** Gathers the arguments of the commit script, which describes their form. */
export class ScriptCommands {
  readonly #items: string[] = [];
  readonly #commands: ScriptCommand[] = [];

  items<Source>(sources: readonly Source[], textOf: (source: Source) => string): Items {
    const first = this.#items.length;
    for (let i = 0; i < sources.length; i++) this.#items.push(textOf(sources[i] as Source));
    return { first, count: sources.length };
  }

  item(text: string): Items {
    return { first: this.#items.push(text) - 1, count: 1 };
  }

  add<Source>(name: string, key: string, items: Items, values?: Values<Source>): void {
    if (items.count > 0) this.#commands.push({ name, key, items, values: values as Values<never> | undefined });
  }

  toArguments(): Arguments {
    const out = new Arguments();
    out.add(this.#items.length);
    for (const item of this.#items) out.add(item);
    for (const { name, key, items, values } of this.#commands) {
      out.add(name);
      out.add(key);
      out.add(items.first);
      out.add(items.count);
      out.add(values?.of.length ?? 0);
      // A loop by index, since these lists are of many kinds and an iterator over them allocates.
      for (let i = 0; values && i < values.of.length; i++) {
        out.open();
        values.write(out, values.of[i] as never);
        out.close();
      }
    }
    return out;
  }
}
