/** The files that `init` and `make` write. */

export interface Names {
  /** `SendWelcome` */
  readonly Class: string;
  /** `send-welcome`, for the file. */
  readonly file: string;
  /** What is stored. */
  readonly name: string;
}

export const CONFIG = `import { createOperant } from 'operant';

// With no store option it uses OPERANT_STORE, or else a SQLite file in .operant.
export default createOperant({ operations: 'operations/**/*.ts' });
`;

export const TSCONFIG = { compilerOptions: { target: 'es2023', module: 'nodenext', strict: true, skipLibCheck: true } };

export function operationFile({ Class, name }: Names): string {
  return `import { Operation, operation } from 'operant';

@operation({ name: '${name}' })
export class ${Class} extends Operation<{ to?: string } | undefined> {
  async run(): Promise<string> {
    return \`Hello, \${this.payload?.to ?? 'world'}\`;
  }
}
`;
}

/** `runner` is the module that `test` comes from. Jest has it as a global. */
export function testFile({ Class, file, name }: Names, runner: 'vitest' | 'jest' | 'node:test'): string {
  return `import { equal } from 'node:assert/strict';
${runner === 'jest' ? '' : `import { test } from '${runner}';\n`}import { createTestApp } from 'operant/testing';
import { ${Class} } from './${file}${runner === 'jest' ? '' : '.js'}';

test('${name} runs when it is due', async () => {
  const app = createTestApp({ operations: [${Class}] });
  const record = await app.schedule(${Class}, 'in 1 day', { to: 'Ada' });
  await app.advance('1 day');
  equal(await app.result(record), 'Hello, Ada');
});
`;
}
