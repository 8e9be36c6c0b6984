import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { ROOT } from './processes.ts';

export const PAGES = [
  'README.md',
  ...readdirSync(join(ROOT, 'docs'), { recursive: true })
    .filter((name) => name.endsWith('.md'))
    .map((name) => `docs/${name}`),
];

export const readPage = (page) => readFileSync(join(ROOT, page), 'utf8');

export function blocksOf(page, language) {
  return [...readPage(page).matchAll(/^```(\w*)\n([\s\S]*?)^```/gm)]
    .filter((match) => match[1] === language)
    .map((match) => match[2]);
}

/** A block that begins with a file's name is that file. */
export function filesOf(page) {
  const named = (language) =>
    blocksOf(page, language).map((code, index) => [
      /^\/\/ (\S+\.ts)\n/.exec(code)?.[1] ?? `example-${index}.${language}`,
      code,
    ]);
  return Object.fromEntries([...named('ts'), ...named('js')]);
}
