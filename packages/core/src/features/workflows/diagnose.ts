import type { StoreGateway } from '../../commit/gateway.ts';
import { pagesOf } from '../../jobs/row-pages.ts';
import { owesUndos } from '../../model/row.ts';
import { idInTerm, wholeLookup } from '../../model/terms.ts';
import { finding } from '../../ports/finding.ts';
import type { Finding } from '../../ports/store.ts';

const MOST_COUNTED = 10_000;

/** For `doctor`: the workflows that need a person. */
export async function diagnoseWorkflows({ driver }: StoreGateway): Promise<Finding[]> {
  const diverged = (await driver.terms([wholeLookup({ diverged: true }, MOST_COUNTED)])).flat().map(idInTerm);
  const owing: string[] = [];
  for await (const { items } of pagesOf(driver, { states: ['failed', 'canceled'], isSkimmed: true })) {
    owing.push(...items.flatMap(({ row }) => (owesUndos(row) ? row.id : [])));
    if (owing.length >= MOST_COUNTED) break;
  }
  const describe = ({ length, 0: first }: string[], one: string, many: string): string =>
    `${length >= MOST_COUNTED ? 'At least ' : ''}${length} ${length === 1 ? `operation ${one}` : `operations ${many}`}, such as ${first}.`;
  return [
    diverged.length > 0 &&
      finding(
        'diverged',
        describe(diverged, 'has diverged from the code', 'have diverged from the code'),
        'See them with operant list --diverged. Deploy code that matches, or run operant proceed ID or operant retry ID --from STEP.',
        'problem',
      ),
    owing.length > 0 &&
      finding(
        'undos',
        describe(owing, 'owes an undo', 'owe undos'),
        'See them with operant list --owing. Mend the cause and run operant undo ID, or undo it yourself and add --by-hand.',
        'problem',
      ),
  ].filter((found) => found !== false);
}
