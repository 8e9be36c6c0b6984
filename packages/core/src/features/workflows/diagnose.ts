import type { StoreGateway } from '../../commit/gateway.ts';
import type { Lookup } from '../../model/terms.ts';
import { idInTerm, wholeLookup } from '../../model/terms.ts';
import { finding } from '../../ports/finding.ts';
import type { Finding } from '../../ports/store.ts';

const MOST_COUNTED = 10_000;

/** For `doctor`: the workflows that need a person. */
export async function diagnoseWorkflows(store: StoreGateway): Promise<Finding[]> {
  const lookups: Lookup[] = [{ diverged: true }, { owing: true }];
  const [diverged = [], owing = []] = await store.driver.terms(
    lookups.map((lookup) => wholeLookup(lookup, MOST_COUNTED)),
  );
  const describe = ({ length, 0: first = '' }: string[], one: string, many: string): string =>
    `${length === MOST_COUNTED ? 'At least ' : ''}${length} ${length === 1 ? `operation ${one}` : `operations ${many}`}, such as ${idInTerm(first)}.`;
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
        'See them with operant list --owing. Mend the cause, and run operant undo ID.',
        'problem',
      ),
  ].filter((found) => found !== false);
}
