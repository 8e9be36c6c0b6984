import { uniq } from 'es-toolkit';
import type { Eventual } from '../../../base/async/eventual.ts';
import { defined, OperantError, show } from '../../../base/errors.ts';
import { decode } from '../../../base/values/codec.ts';
import { describeThrown } from '../../../base/values/thrown.ts';
import { withRetries } from '../../../commit/retries.ts';
import { failureError } from '../../../model/failure.ts';
import { newId } from '../../../model/ids.ts';
import type { Row } from '../../../model/row.ts';
import { endingAs, hasEnded } from '../../../model/row.ts';
import type { DependantDraft } from '../../dependencies/index.ts';
import type { JournalEntry } from '../journal/entry.ts';
import type { EventDetails, JournalEvent } from '../journal/events.ts';
import { roundOf } from '../journal/events.ts';
import type { Replay } from '../replay/replay.ts';
import type { Undo } from '../steps/options.ts';
import { checkUndo } from '../steps/options.ts';
import { UndoableTask } from '../steps/undoable-task.ts';
import { findCircle } from './circle.ts';
import type { ChildRequest, Prepared } from './create.ts';
import { awaitExisting, isInSeries, problemWith, storeChildren } from './create.ts';
import { callOf, cancelOwnChildren, childOfCall, seriesOf } from './descendants.ts';
import { digestOf } from './digest.ts';
import { isChildOf } from './state.ts';
import type { Outcome } from './stored-lists.ts';
import { addList, loadList, outcomeOf } from './stored-lists.ts';
import { ChildWaiter } from './waiter.ts';

/** `this.call()` and `this.callMany()`. */
export class CallTask extends UndoableTask {
  #prepared: Promise<Prepared> | undefined;
  #request: JournalEntry['request'];
  /** Whether a child may wait for other operations before it starts, or be one that exists already. */
  #mayCircle = false;
  /** Set if the stored children have all failed, and the code now asks for others. */
  #isReplaced = false;

  constructor(
    replay: Replay,
    name: string,
    private readonly children: ChildRequest,
    private readonly isList: boolean,
    protected readonly undoFunction: Undo | undefined,
  ) {
    super(replay, 'call', name);
    checkUndo(() => `the call ${show(name)}`, undoFunction, replay.purpose);
  }

  get isWork(): boolean {
    return this.#isReplaced || !this.entry?.children;
  }

  /** An undo is a closure over the payload, so the replay that finds undos compares only the calls that have one. */
  override match(): Eventual<void> {
    const { entry, replay } = this;
    this.offerUndo();
    const isCompared = replay.purpose !== 'undo' || entry?.owedAt !== undefined;
    if (!entry?.opening || entry.errors.length > 0 || !isCompared) return super.match();
    return this.#differenceFrom(entry).then(async (difference) => {
      if (difference && entry.isRetryDue) this.#isReplaced = await this.#hasNothingLeft(entry);
      if (!difference || this.#isReplaced || entry.isWaived) return super.match();
      replay.diverge({ entry: this, problem: `The call ${show(this.name)} ${difference}` });
    });
  }

  begin(): Eventual<void> {
    const { run, replay } = this;
    const startedAt = run.store.clock.now();
    const onError = (error: unknown): void => this.answerWithError(error, startedAt);
    if (!this.isWork)
      return this.#references()
        .then((references) => this.#waitFor(references, false))
        .catch(onError);
    this.underWay = replay.track(this.#create().catch(onError));
    // A run that returns without awaiting the call has still asked for the children.
    run.holdEnding(this.underWay);
  }

  protected override matchedAs(): Extract<EventDetails, { kind: 'matched' }> {
    return { kind: 'matched', ...this.#request };
  }

  protected override async resultOf(parts: readonly JournalEvent[]): Promise<unknown> {
    return this.#conclude(await loadList(this.journal, parts));
  }

  protected async stop(): Promise<void> {
    await this.underWay;
    const { entry, run } = this;
    if (!entry?.opening || entry.answer || entry.isClosed) return;
    await withRetries(run.retries, () => cancelOwnChildren(run, [this.#series], 'It has lost a race in its parent.'));
    if (entry.owedAt === undefined) await this.note({ kind: 'closed' }).stored;
  }

  /** A child that has not finished has done its own undos. An operation that the call has only awaited is another's work. */
  protected async complete(): Promise<{ result: unknown } | undefined> {
    const { run, journal } = this;
    const entry = defined(this.entry);
    const [reference] = entry.children ? await this.#references() : [];
    const child = await withRetries(run.retries, () => childOfCall(run, journal, entry));
    const isOwn = child ? isChildOf(child, run.row) : reference === undefined || isInSeries(reference, this.#series);
    if (!isOwn) return void (await this.noteUndoOver({ kind: 'closed' }));
    if (!entry.answer && child && !hasEnded(endingAs(child) ?? child.state) && !run.row.features?.cleanup)
      return undefined;
    const [outcome] = entry.answer ? await loadList(journal, entry.answer) : [outcomeOf(child)];
    if (typeof outcome === 'string') return { result: decode(outcome) };
    if (outcome?.state !== 'finished') return void (await this.noteUndoOver({ kind: 'closed' }));
    return this.cannotUndo(
      `The child of the call ${show(this.name)} has finished, but its result was not stored. Undo it by hand.`,
    );
  }

  get #series(): string {
    return seriesOf(defined(this.entry));
  }

  /** The items are read only once, since they may come from a generator. */
  #prepare(): Promise<Prepared> {
    this.#prepared ??= this.children.prepare().then((prepared) => {
      const { definition, drafts } = prepared;
      this.#request = { class: definition.policy.name, digest: digestOf(drafts) };
      this.#mayCircle = drafts.some(
        ({ id, policy, features, dependencyIds }: DependantDraft) =>
          !!(id ?? dependencyIds ?? policy.limit?.order) || features?.key !== undefined,
      );
      return prepared;
    });
    return this.#prepared;
  }

  /** Goes on from "The call 'name'". Format 2 stored no digest, so its calls always match. */
  async #differenceFrom({ request: stored, children, answer, isRetryDue }: JournalEntry): Promise<string | undefined> {
    if (stored?.digest === undefined) return undefined;
    try {
      const { definition, drafts } = await this.#prepare();
      if (answer || (children && !isRetryDue)) drafts.length = 0;
      if (!definition.names.includes(stored.class))
        return `is for ${definition.policy.name}, and the stored one is for ${stored.class}.`;
      if (this.#request?.digest === stored.digest) return undefined;
      return 'has another payload than the stored one. Make what goes into a payload in a step, so that it stays the same.';
    } catch (error) {
      return `is stored, but is now refused. ${describeThrown(error).message}`;
    }
  }

  async #hasNothingLeft({ children }: JournalEntry): Promise<boolean> {
    const { store, retries } = this.run;
    const references = children ? await this.#references() : [];
    const isOver = (child: Row | undefined): boolean => child?.state === 'failed' || child?.state === 'canceled';
    return !(await withRetries(retries, () => store.mapReferenced(references, isOver))).includes(false);
  }

  #references(): Promise<string[]> {
    return loadList<string>(this.journal, defined(this.entry?.children));
  }

  /** The call is noted first, with the series of its children's positions, so that a crash in between makes none twice. */
  async #create(): Promise<void> {
    const { run, journal, name } = this;
    const { drafts } = await this.#prepare();
    const begun = this.#isReplaced ? undefined : (this.entry?.opening as JournalEvent<'call'> | undefined);
    const problem = problemWith(run.row, name, drafts, begun?.details.count, journal.history.children);
    if (problem) run.fail(problem);
    if (!begun) {
      const [series, round] = [newId(run.store.clock.now()), roundOf(run.row)];
      await this.note({
        kind: 'call',
        ...defined(this.#request),
        count: drafts.length,
        series,
        round,
        hasUndo: this.undoFunction ? true : undefined,
        follows: this.follows,
      }).stored;
    }
    const references = await storeChildren(run, this.children, drafts, { series: this.#series, isRepeat: !!begun });
    drafts.length = 0;
    const existing = references.filter((reference) => !isInSeries(reference, this.#series));
    const conflicts = await withRetries(run.retries, () =>
      run.store.mapReferenced(uniq(existing), (row) => row && this.#reuse(row)),
    );
    for (const conflict of conflicts) if (conflict) run.fail(conflict);
    await addList(journal, name, { kind: 'children' }, references).stored;
    await this.#waitFor(references, existing.length === 0 && !begun && references.length > 0);
  }

  /** An id or a key can lead to a child of an earlier call, which was undone, rewound or replaced. */
  async #reuse(existing: Row): Promise<OperantError | undefined> {
    const { id, state } = existing;
    const { history } = this.journal;
    if (!isChildOf(existing, this.run.row) || !hasEnded(state)) return undefined;
    if (state !== 'finished' && roundOf(this.run.row) > 0 && !this.isList) await this.children.retry(existing);
    const wasRewound = history.rewinds > 0 && !callOf(history, existing);
    if (state !== 'finished' || !(this.undoFunction || wasRewound)) return undefined;
    const message = `The call ${show(this.name)} must do its work anew, but its id or key leads to ${id}, which an earlier call has finished. Leave the id out, or delete that operation and retry.`;
    return new OperantError('ID_CONFLICT', message, { ids: [id] });
  }

  async #waitFor(references: readonly string[], isNew: boolean): Promise<void> {
    const { run, replay, journal, name } = this;
    const entry = defined(this.entry);
    const existing = uniq(references.filter((reference) => !isInSeries(reference, this.#series)));
    const { formerAnswer = [], opening, isRetryDue } = entry;
    const isOfTheseChildren = (formerAnswer[0]?.index ?? -1) > defined(opening).index;
    const link = async (): Promise<void> => {
      const circle = this.#mayCircle && (await findCircle(run.store, run.row, name, references));
      if (circle) replay.fail(circle);
      else await awaitExisting(run, existing);
    };
    const end = (outcomes: Outcome[]): void => {
      const failures = outcomes.filter((outcome) => typeof outcome !== 'string').length;
      const { event, stored } = addList(journal, name, { kind: 'outcomes', failures }, outcomes);
      this.answerWith(event, () => stored.then(() => this.#conclude(outcomes)));
    };
    const earlier = isOfTheseChildren ? await loadList(journal, formerAnswer) : [];
    const retry = isRetryDue ? this.children.retry : undefined;
    replay.waits.add(new ChildWaiter(replay, this, { references, earlier, retry, isNew, link, end }));
  }

  #conclude(outcomes: Outcome[]): unknown {
    const errorOf = (failure: Exclude<Outcome, string>): Error => {
      const error = failure
        ? failureError(failure)
        : new OperantError('NOT_FOUND', `A child of the call ${show(this.name)} was deleted.`);
      this.replay.errors.markFinal(error, failure ? 'stored' : 'erased');
      return error;
    };
    if (this.isList)
      return outcomes.map((outcome) =>
        typeof outcome === 'string'
          ? { status: 'fulfilled', value: decode(outcome) }
          : { status: 'rejected', reason: errorOf(outcome) },
      );
    const [outcome = null] = outcomes;
    if (typeof outcome === 'string') return decode(outcome);
    throw errorOf(outcome);
  }
}
