/**
 * The runs under way, which come and go by the thousand each second. A `Set` would rebuild its table as often, and each old
 * table keeps the next alive, with all that was in it, until a full collection.
 */
export class ActiveRuns<Member extends { activeIndex: number | undefined }> {
  readonly #members: Member[] = [];

  get size(): number {
    return this.#members.length;
  }

  /** Those that are in it now, in no order. */
  get all(): Member[] {
    return [...this.#members];
  }

  has(member: Member): boolean {
    return member.activeIndex !== undefined;
  }

  add(member: Member): void {
    member.activeIndex = this.#members.push(member) - 1;
  }

  delete(member: Member): void {
    if (member.activeIndex === undefined) return;
    const last = this.#members.pop() as Member;
    if (last !== member) this.#members[member.activeIndex] = last;
    last.activeIndex = member.activeIndex;
    member.activeIndex = undefined;
  }
}
