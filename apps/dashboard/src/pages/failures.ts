import { html } from 'hono/html';
import { count, freshness, number, time } from '../parts/format.ts';
import { actionButton, textSearch } from '../parts/forms.ts';
import { operationLink, operationsLink } from '../parts/links.ts';
import { card, pagedTable } from '../parts/table.ts';
import { type FailureGroup, readFailures } from '../reads/failure-groups.ts';
import type { Search } from '../reads/search.ts';
import { shorten } from '../reads/summary.ts';
import type { Html, Page, View } from '../view.ts';

const KINDS = {
  owing: {
    title: 'Could not be undone',
    search: { undos: 'yes' },
    verb: 'undo',
    label: 'Undo again…',
    ifEmpty: 'No undo is owed.',
  },
  retrying: {
    title: 'Failing, and waiting for another try',
    search: { retrying: 'yes' },
    verb: 'run',
    label: 'Try now…',
    ifEmpty: 'Nothing is waiting for another try.',
  },
  failed: {
    title: 'Failed for good',
    search: { state: 'failed' },
    verb: 'retry',
    label: 'Retry…',
    ifEmpty: 'Nothing has failed for good.',
  },
} as const;

export async function failures(view: View): Promise<Page> {
  const search = textSearch(view, 'Class or error', { view: 'failures' });
  const section = async (kind: keyof typeof KINDS): Promise<Html | false> => {
    const { title, verb, label, ifEmpty } = KINDS[kind];
    const reading = await readFailures(view, kind);
    const { groups = [], total = 0, ungrouped = 0 } = reading.value ?? {};
    if (kind === 'owing' && total === 0) return false;
    const membersOf = ({ name, cause }: FailureGroup): Search => ({ ...KINDS[kind].search, name, cause });
    const list = pagedTable(
      view,
      {
        name: title,
        items: groups.filter(({ name, description }) => search.has(name, description)),
        keyOf: ({ name, cause }) => [name, cause],
        ifEmpty: reading.isWhole ? (total > 0 ? 'No cause matches.' : ifEmpty) : '',
        columns: [
          [
            'Cause',
            (group) => html`<a href="${operationsLink(membersOf(group))}">${shorten(group.description, 400)}</a>`,
            'name wide',
          ],
          ['Class', ({ name }) => name],
          ['Count', (group) => html`<b>${number(group.count)}</b>`, 'number'],
          ['Latest', ({ lastId, lastAt }) => operationLink(lastId, time(lastAt, view)), 'number stacked'],
          !view.readOnly && [
            'Action',
            (group) =>
              actionButton(
                label,
                { do: 'select', verb, ...membersOf(group) },
                { target: `${group.name}: ${shorten(group.description, 80)}` },
              ),
            'actions',
          ],
        ],
      },
      kind,
    );
    const rest =
      ungrouped > 0 &&
      html`<p class="inner">There are too many causes to group them all. ${count(ungrouped, 'operation is', 'operations are')} in none.</p>`;
    return card(
      kind,
      html`${title}: <a href="${operationsLink(KINDS[kind].search)}">${number(total)}${reading.isWhole ? '' : '+'}</a>`,
      html`${list}${rest}`,
      freshness(reading),
    );
  };
  const sections = await Promise.all([section('owing'), section('retrying'), section('failed')]);
  return {
    title: 'Failures, by cause',
    section: 'Failures',
    body: html`<div id="search" class="card controls">${search.form}</div>${sections}`,
  };
}
